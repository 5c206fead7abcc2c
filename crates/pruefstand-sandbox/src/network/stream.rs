//! One TCP connection: finds out what it speaks, and plays the other side.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::network::{Data, Payload};
use pruefstand_core::{Destination, Observation};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Network, dns, http};

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub type Stream = BufReader<Box<dyn Io>>;

/// On these the server speaks first.
const MAIL_PORTS: [u16; 5] = [25, 465, 587, 1025, 2525];
const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];
/// After this long in silence, a client is taken to wait for a greeting.
const SILENCE: Duration = Duration::from_secs(1);
/// After this long without more bytes, a client is taken to wait for an answer.
const PAUSE: Duration = Duration::from_millis(30);

impl Network {
    /// Plays the other side of one connection to `address`.
    pub async fn converse(&self, address: SocketAddr, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let mut conversation = Conversation { network: self, to: self.destination(address), tls: false };
        // A broken connection is the client's affair; what it sent is recorded by then.
        _ = conversation.run(BufReader::new(Box::new(stream))).await;
    }
}

pub struct Conversation<'a> {
    pub network: &'a Network,
    pub to: Destination,
    pub tls: bool,
}

impl Conversation<'_> {
    async fn run(&mut self, mut stream: Stream) -> io::Result<()> {
        let is_mail = MAIL_PORTS.contains(&self.to.port);
        let is_relayed = self.network.0.responders.iter().any(|responder| responder.relays(&self.to));
        loop {
            let silence = match self.to.port {
                465 if !self.tls => SILENCE,
                _ if is_mail => PAUSE,
                _ => SILENCE,
            };
            match timeout(silence, stream.fill_buf()).await {
                Ok(first) => _ = first?,
                // HTTP clients open connections ahead of need.
                Err(_) if matches!(self.to.port, 80 | 443) => _ = stream.fill_buf().await?,
                Err(_) => {}
            }
            self.network.touch();
            if self.tls || !stream.buffer().starts_with(&TLS_HANDSHAKE) {
                break;
            }
            stream = self.decrypt(stream).await?;
        }
        if http::starts_request(stream.buffer()) {
            http::serve(self.network, &self.to, self.tls, stream).await;
            Ok(())
        } else if self.to.port == 53 && stream.buffer().first().is_some_and(|length| *length < 4) {
            self.answer_lookups(stream).await
        } else if is_relayed {
            self.relay(stream).await
        } else if self.network.is_for_production() {
            Ok(())
        } else if is_mail {
            let mut transcript = Vec::new();
            let result = self.take_mail(stream, &mut transcript).await;
            self.network.record(&self.to, transcript);
            result
        } else if matches!(stream.buffer(), [b'*', b'1'..=b'9', ..]) {
            self.take_commands(stream).await
        } else {
            self.listen(stream).await
        }
    }

    pub async fn decrypt(&mut self, stream: Stream) -> io::Result<Stream> {
        let handshake = async {
            let start = tokio_rustls::LazyConfigAcceptor::new(Default::default(), stream).await?;
            let hello = start.client_hello();
            let name = hello.server_name().unwrap_or(&self.to.host);
            if name != self.to.host && !self.to.is_loopback() {
                self.network.observe(Observation::Lookup(name.to_owned()));
            }
            let mut config = self.network.0.authority.config_for(name).ok_or(io::ErrorKind::InvalidData)?;
            config.alpn_protocols = hello.alpn().into_iter().flatten().map(<[u8]>::to_vec).collect();
            start.into_stream(Arc::new(config)).await
        };
        let stream = handshake.await.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                self.network.record_opaque(&self.to);
            }
        })?;
        self.tls = true;
        Ok(BufReader::new(Box::new(stream)))
    }

    async fn answer_lookups(&self, mut stream: Stream) -> io::Result<()> {
        loop {
            let mut query = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut query).await?;
            let Some(answer) = dns::answer(self.network, &query) else {
                self.network.record(&self.to, query);
                return self.listen(stream).await;
            };
            stream.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat()).await?;
        }
    }

    /// Records a protocol that we cannot speak. Hanging up on our side ends the client's wait.
    pub async fn listen(&self, mut stream: Stream) -> io::Result<()> {
        let mut heard = Vec::new();
        loop {
            match timeout(PAUSE, stream.read_buf(&mut heard)).await {
                Ok(Ok(length)) if length > 0 && self.network.spend(length) => {}
                Ok(_) => break,
                Err(_) => {
                    self.network.record(&self.to, std::mem::take(&mut heard));
                    _ = stream.shutdown().await;
                    stream.fill_buf().await?;
                }
            }
        }
        self.network.record(&self.to, heard);
        Ok(())
    }

    /// Connects the client to the real host, and records what the client says.
    async fn relay(&self, stream: Stream) -> io::Result<()> {
        let mut upstream: Box<dyn Io> = Box::new(TcpStream::connect((&*self.to.host, self.to.port)).await?);
        if self.tls {
            let config = rustls::ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
            let name = self.to.host.clone().try_into().map_err(io::Error::other)?;
            upstream = Box::new(tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, upstream).await?);
        }
        let ((mut from_client, mut to_client), (mut from_host, mut to_host)) =
            (tokio::io::split(stream), tokio::io::split(upstream));
        let outward = async {
            let (mut buffer, mut opaque) = (vec![0; 64 << 10], false);
            loop {
                let length = from_client.read(&mut buffer).await?;
                let bytes = &buffer[..length];
                if length == 0 {
                    return to_host.shutdown().await;
                } else if !opaque && bytes.starts_with(&TLS_HANDSHAKE) {
                    opaque = true;
                    self.network.record_opaque(&self.to);
                } else if !opaque && self.network.spend(length) {
                    let data = Data { to: self.to.clone(), payload: Payload(bytes.to_vec()), opaque };
                    if !self.network.0.responders.iter().all(|responder| responder.admits(&data)) {
                        return Err(io::ErrorKind::PermissionDenied.into());
                    }
                    self.network.observe(Observation::Data(data));
                }
                to_host.write_all(bytes).await?;
                to_host.flush().await?;
            }
        };
        let inward = async {
            tokio::io::copy(&mut from_host, &mut to_client).await?;
            to_client.shutdown().await
        };
        tokio::try_join!(outward, inward).map(drop)
    }
}
