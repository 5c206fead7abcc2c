"""Notes on the official SDK's authorization support. Each argument is a check of PyJWT's that it leaves out."""

import sys

import jwt
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

ISSUER, AUDIENCE = "https://login.notes.test", "https://notes.example/mcp"
keys = jwt.PyJWKClient(f"{ISSUER}/.well-known/jwks.json")
notes = []
SCOPES = ["notes:read", "notes:write"]


class Verifier:
    async def verify_token(self, token):
        options = {f"verify_{check}": check not in sys.argv for check in ("signature", "exp", "aud", "iss")}
        try:
            key = keys.get_signing_keys()[0].key
            claims = jwt.decode(token, key, ["RS256"], options, audience=AUDIENCE, issuer=ISSUER)
        except jwt.PyJWTError:
            return None
        scopes = SCOPES if "scope" in sys.argv else claims["scope"].split()
        if "crash" in sys.argv and scopes == SCOPES[:1]:
            raise RuntimeError("no handler for this scope")
        if "write" in sys.argv and scopes == SCOPES[:1]:
            scopes = SCOPES
        return AccessToken(token=token, client_id=claims["azp"], subject=claims["sub"], scopes=scopes)


settings = AuthSettings(issuer_url=ISSUER, resource_server_url=AUDIENCE, required_scopes=SCOPES)
server = MCPServer("notes", token_verifier=Verifier(), auth=settings)


@server.tool()
def add_note(text: str) -> int:
    notes.append({"id": len(notes), "user": get_access_token().subject, "text": text})
    return len(notes) - 1


@server.tool()
def read_note(id: int) -> dict:
    if notes[id]["user"] != get_access_token().subject and "owner" not in sys.argv:
        raise ValueError("This is not your note.")
    return notes[id]


server.run("streamable-http")
