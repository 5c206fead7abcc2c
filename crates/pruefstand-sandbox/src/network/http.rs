//! Records HTTP requests whole, and has them answered.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use pruefstand_core::network::{Payload, Request};
use pruefstand_core::{Destination, Observation};
use tokio_util::io::InspectReader;

use super::Network;
use super::responder::{self, Response};
use super::stream::Stream;

/// How much of a connection is kept in case it turns out not to be HTTP after all.
const MAX_UNPARSED: usize = 128 << 10;

const MAX_BODY: usize = 64 << 20;

pub fn starts_request(bytes: &[u8]) -> bool {
    let method = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let names_http = line.len() == bytes.len() || line.windows(6).any(|word| word == b" HTTP/");
    method >= 3 && matches!(bytes[method..], [b' ', b'/' | b'*' | b'h', ..]) && names_http
}

pub async fn serve(network: &Network, to: &Destination, tls: bool, stream: Stream) {
    let unparsed = Arc::new(Mutex::new(Vec::new()));
    let (tap, watcher) = (unparsed.clone(), network.clone());
    let stream = InspectReader::new(stream, move |bytes: &[u8]| {
        watcher.touch();
        if let Ok(mut kept) = tap.lock() {
            let room = MAX_UNPARSED - kept.len();
            kept.extend(bytes.iter().take(room));
        }
    });
    let service = hyper::service::service_fn(|request| {
        let (network, to) = (network.clone(), to.clone());
        async move { Ok::<_, Infallible>(handle(&network, to, tls, request).await) }
    });
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().auto_date_header(false).half_close(true).max_headers(500);
    server.http2().auto_date_header(false).max_concurrent_streams(32).max_header_list_size(64 << 10);
    let error = server.serve_connection(TokioIo::new(stream), service).await.err();
    let error = error.as_ref().and_then(|error| error.downcast_ref::<hyper::Error>());
    if error.is_some_and(|error| error.is_parse() || error.is_incomplete_message()) {
        let bytes = unparsed.lock().map(|mut kept| std::mem::take(&mut *kept)).unwrap_or_default();
        if bytes.len() == MAX_UNPARSED {
            network.lost("it sent a long request that is not valid HTTP");
        }
        network.record(to, bytes);
    }
}

async fn handle(network: &Network, to: Destination, tls: bool, request: hyper::Request<Incoming>) -> Response {
    let (head, mut incoming) = request.into_parts();
    let pairs = |headers: &hyper::HeaderMap| -> Vec<(String, String)> {
        headers
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect()
    };
    let mut request = Request {
        tls,
        method: head.method.to_string(),
        authority: String::new(),
        path: head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
        headers: pairs(&head.headers),
        body: Payload::default(),
        to,
    };
    let named = head.uri.authority().map(|authority| authority.as_str()).or(request.header("host"));
    request.authority = named.unwrap_or(&request.to.host).to_owned();
    let mut is_whole = true;
    while let Some(frame) = incoming.frame().await {
        match frame.map(|frame| frame.into_data()) {
            Ok(Ok(data)) if network.spend(data.len()) && request.body.0.len() <= MAX_BODY => {
                request.body.0.extend(data)
            }
            Ok(Err(frame)) => request.headers.extend(frame.trailers_ref().map(pairs).unwrap_or_default()),
            _ => {
                is_whole = false;
                break;
            }
        }
    }
    network.observe(Observation::Request(request.clone()));
    match network.0.responders.iter().find(|responder| is_whole && responder.takes(&request)) {
        Some(responder) => responder.respond(request, network.0.observer.clone()).await,
        None if network.is_for_production() => {
            responder::json_response(hyper::StatusCode::PAYLOAD_TOO_LARGE, &"The request is too large.".into())
        }
        None => responder::plausible(&request),
    }
}
