//! The servers of one trial, each behind the tap, and the way that an agent of the user's finds to them.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_probe::tap::{Host, Notes, SharedNotes, Station};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

/// Our binary under this name only copies bytes to and from a socket. Agents see it, so it says nothing of us.
const BRIDGE: &str = "mcp-connect";

pub struct Seat {
    pub name: String,
    pub station: Station,
    pub host: Arc<Host>,
    /// It outlives the trial.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct Desk {
    pub seats: Vec<Seat>,
    pub notes: SharedNotes,
    handover: OnceCell<Handover>,
}

pub struct Handover {
    /// In the shape that most MCP clients read.
    pub config: Value,
    pub path: PathBuf,
    _folder: TempDir,
    _listeners: JoinSet<()>,
}

impl Desk {
    pub async fn handover(&self) -> Result<&Handover, String> {
        let made = self.handover.get_or_try_init(|| async { self.open_sockets() }).await;
        made.map_err(|error| format!("the tap could not be opened: {error}"))
    }

    #[cfg(unix)]
    fn open_sockets(&self) -> std::io::Result<Handover> {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::Builder::new().prefix("mcp-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let (bridge, path) = (folder.path().join(BRIDGE), folder.path().join("mcp.json"));
        symlink(std::env::current_exe()?, &bridge)?;
        let (mut config, mut listeners) = (json!({"mcpServers": {}}), JoinSet::new());
        for (number, seat) in self.seats.iter().enumerate() {
            let socket = folder.path().join(number.to_string());
            let (listener, station) = (tokio::net::UnixListener::bind(&socket)?, seat.station.clone());
            listeners.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let (input, output) = stream.into_split();
                    station.attach(input, output);
                }
            });
            config["mcpServers"][&seat.name] = json!({"command": bridge, "args": [socket]});
        }
        std::fs::write(&path, config.to_string())?;
        Ok(Handover { config, path, _folder: folder, _listeners: listeners })
    }

    #[cfg(not(unix))]
    fn open_sockets(&self) -> std::io::Result<Handover> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    /// Waits until all that the agent has asked for is in the notes.
    pub async fn settle(&self) {
        futures_util::future::join_all(self.seats.iter().map(|seat| seat.station.settle())).await;
    }

    /// Ends the servers, so that the notes hold what they do on their way out.
    pub async fn close(self) -> Notes {
        drop(self.handover);
        let end =
            async |seat: &Seat| if seat.is_shared { seat.station.settle().await } else { seat.station.close().await };
        futures_util::future::join_all(self.seats.iter().map(end)).await;
        std::mem::take(&mut self.notes.open())
    }
}

/// Never returns in a process that an agent has started as one of its servers.
pub fn run_if_bridge() {
    let mut words = std::env::args_os().map(PathBuf::from);
    #[cfg(unix)]
    if words.next().is_some_and(|program| program.ends_with(BRIDGE)) {
        let bridge = || {
            let socket = std::os::unix::net::UnixStream::connect(words.next().unwrap_or_default())?;
            let outward = socket.try_clone()?;
            std::thread::spawn(move || {
                _ = relay(std::io::stdin(), &outward);
                outward.shutdown(std::net::Shutdown::Write)
            });
            relay(&socket, std::io::stdout())
        };
        std::process::exit(i32::from({ bridge }().is_err()));
    }
}

/// `io::copy` would splice, which holds a pipe's lock while it waits and so blocks the other end.
fn relay(mut from: impl Read, mut to: impl Write) -> std::io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}
