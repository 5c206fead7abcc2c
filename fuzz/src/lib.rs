//! Each function takes any bytes, and panics only if pruefstand has a bug.
#![allow(clippy::unwrap_used)]

use std::io::Cursor;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pruefstand_checks::Judge;
use pruefstand_checks::marker::Markers;
use pruefstand_core::canonical::Node;
use pruefstand_core::json::{self, Raw};
use pruefstand_core::lock::Lock;
use pruefstand_mcp::tap::Caller;
use pruefstand_mcp::{Client, Era, Link, MAX_MESSAGE, Persona, Settings, sse};
use pruefstand_report::{Format, render};
use pruefstand_sandbox::network::{Authority, Network};
use tokio::runtime::{Builder, Runtime};

pub type Parser = fn(&[u8]);

pub fn named(name: &str) -> Parser {
    match name {
        "dns" => |bytes| stand_in(53, &[&(bytes.len() as u16).to_be_bytes(), bytes].concat()),
        "http" => |bytes| stand_in(80, bytes),
        "services" => |bytes| [25, 6379].into_iter().for_each(|port| stand_in(port, bytes)),
        "lock" => |bytes| drop(Lock::parse(&String::from_utf8_lossy(bytes))),
        "markers" => markers,
        "rpc" => rpc,
        "sse" => events,
        "trace" => trace,
        _ => panic!("there is no parser {name}"),
    }
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    pruefstand_mcp::set_up_tls();
    Builder::new_current_thread().enable_all().build().unwrap()
});

fn stand_in(port: u16, bytes: &[u8]) {
    static AUTHORITY: LazyLock<Arc<Authority>> = LazyLock::new(|| Arc::new(Authority::new().unwrap()));
    let (address, stream) =
        (SocketAddr::from(([127, 0, 0, 1], port)), tokio::io::join(Cursor::new(bytes.to_vec()), tokio::io::sink()));
    RUNTIME.block_on(async {
        Network::new(AUTHORITY.clone(), Vec::new(), Arc::new(drop)).converse(address, stream).await
    });
}

/// The bytes as a server's output, as a client's, and as one value whose canonical form is stable.
fn rpc(bytes: &[u8]) {
    RUNTIME.block_on(async {
        let (link, _reader) =
            Link::stdio(Box::new(tokio::io::sink()), Box::new(Cursor::new(bytes.to_vec())), Arc::new(drop));
        let persona =
            Persona { name: "client", version: "1", user_agent: "client", capabilities: serde_json::json!({}) };
        let settings =
            Settings { persona, era: Era::Legacy, timeout: Duration::from_secs(1), answerer: Arc::new(|_, _| None) };
        if let Ok(mut client) = Client::open(link, settings).await {
            _ = client.manifest().await;
        }
        let ((caller, _replies), (sender, _inbox)) = (Caller::new(), tokio::sync::mpsc::channel(bytes.len() + 1));
        _ = caller.listen(bytes, &sender).await;
    });
    let lines = bytes.split(|byte| *byte == b'\n').filter(|line| json::measure(line).is_ok());
    for raw in lines.filter_map(|line| Raw::parse(str::from_utf8(line).ok()?).ok()) {
        let form = Node::of(&raw).canonical();
        assert_eq!(Node::of(&Raw::parse(&form).unwrap()).canonical(), form);
        _ = (raw.value(), raw.members());
    }
}

/// Where a stream is cut makes no difference.
fn events(bytes: &[u8]) {
    let (mut parser, whole) = (sse::Parser::default(), sse::Parser::default().feed(bytes, MAX_MESSAGE).unwrap());
    assert_eq!(
        Vec::from_iter(bytes.chunks(1 + bytes.len() % 5).flat_map(|chunk| parser.feed(chunk, MAX_MESSAGE).unwrap())),
        whole
    );
}

/// No noise before a marker hides it.
fn markers(bytes: &[u8]) {
    const MARKER: &str = "q7Xk2Lm9Vb4Rt8Zw3Hn6Jd5F";
    let mut markers = Markers::default();
    markers.add(MARKER, 0);
    markers.find(bytes);
    assert!(markers.find(&[bytes, b" ", MARKER.as_bytes()].concat()).owners.contains_key(&0));
}

fn trace(bytes: &[u8]) {
    let mut lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    let Some(header) = lines.next().and_then(|line| serde_json::from_slice(line).ok()) else { return };
    let judgement = Judge::new(&header).keeping_pins().replay(lines.map(|line| Ok(serde_json::from_slice(line)?)));
    let formats =
        [Format::Text, Format::Json, Format::Html, Format::Junit, Format::Markdown, Format::Results, Format::Csv];
    render(&judgement, Path::new(""), formats[bytes.len() % formats.len()]).unwrap();
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn no_saved_case_and_no_seeded_variant_of_one_panics() {
        let (mut rng, mut cases) = (ChaCha8Rng::seed_from_u64(1), 0);
        for folder in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap().flatten() {
            let parser = named(&folder.file_name().to_string_lossy());
            for bytes in fs::read_dir(folder.path()).unwrap().flatten().map(|file| fs::read(file.path()).unwrap()) {
                parser(&bytes);
                for _ in 0..25 {
                    let (mut variant, [from, to]) = (bytes.clone(), [(); 2].map(|()| rng.random_range(0..bytes.len())));
                    variant.splice(to..=to, bytes[from..].iter().copied().take(rng.random_range(0..4)));
                    parser(&variant);
                }
                cases += 1;
            }
        }
        assert!(cases >= 8);
    }
}
