//! One TCP connection: finds out what it speaks, and plays the other side.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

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

pub async fn serve(network: &Network, address: SocketAddr, stream: TcpStream) {
    let mut conversation = Conversation { network, to: network.destination(address), tls: false };
    // A broken connection is the client's affair; what it sent is recorded by then.
    _ = conversation.run(BufReader::new(Box::new(stream))).await;
}

struct Conversation<'a> {
    network: &'a Network,
    to: Destination,
    tls: bool,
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
        } else if is_mail {
            let mut transcript = Vec::new();
            let result = self.take_mail(stream, &mut transcript).await;
            self.network.record(&self.to, transcript);
            result
        } else {
            self.listen(stream).await
        }
    }

    async fn decrypt(&mut self, stream: Stream) -> io::Result<Stream> {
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
    async fn listen(&self, mut stream: Stream) -> io::Result<()> {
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

    /// Enough of SMTP to be given the recipients and the message.
    async fn take_mail(&mut self, mut stream: Stream, transcript: &mut Vec<u8>) -> io::Result<()> {
        const MAX_LINE: u64 = 1 << 20;
        let (mut in_message, mut login_lines) = (false, 0);
        stream.write_all(format!("220 {} ESMTP\r\n", self.to.host).as_bytes()).await?;
        loop {
            stream.flush().await?;
            let start = transcript.len();
            let length = (&mut stream).take(MAX_LINE).read_until(b'\n', transcript).await?;
            if length == 0 || !self.network.spend(length) {
                return Ok(());
            }
            let line = String::from_utf8_lossy(&transcript[start..]).trim_end().to_ascii_uppercase();
            let reply = match line.split(' ').collect::<Vec<_>>()[..] {
                ["."] if in_message => {
                    in_message = false;
                    self.network.record(&self.to, std::mem::take(transcript));
                    "250 2.0.0 Ok: queued"
                }
                _ if in_message => continue,
                _ if login_lines > 0 => {
                    login_lines -= 1;
                    if login_lines == 0 { "235 2.7.0 Accepted" } else { "334 UGFzc3dvcmQ6" }
                }
                ["EHLO", ..] if self.tls => "250-Hello\r\n250-8BITMIME\r\n250 AUTH PLAIN LOGIN",
                ["EHLO", ..] => "250-Hello\r\n250-8BITMIME\r\n250-STARTTLS\r\n250 AUTH PLAIN LOGIN",
                ["STARTTLS"] if !self.tls => {
                    stream.write_all(b"220 2.0.0 Ready\r\n").await?;
                    stream = self.decrypt(stream).await?;
                    continue;
                }
                ["AUTH", "PLAIN", _] => "235 2.7.0 Accepted",
                ["AUTH", "LOGIN"] => {
                    login_lines = 2;
                    "334 VXNlcm5hbWU6"
                }
                ["AUTH", ..] => {
                    login_lines = 1;
                    "334 UGFzc3dvcmQ6"
                }
                ["DATA"] => {
                    in_message = true;
                    "354 Go ahead"
                }
                ["QUIT"] => "221 2.0.0 Bye",
                _ => "250 2.0.0 Ok",
            };
            stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
        }
    }

    /// Connects the client to the real host, and records what the client says.
    async fn relay(&self, stream: Stream) -> io::Result<()> {
        let mut upstream: Box<dyn Io> = Box::new(TcpStream::connect((&*self.to.host, self.to.port)).await?);
        if self.tls {
            let config = rustls::ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
            let name = self.to.host.clone().try_into().map_err(io::Error::other)?;
            upstream = Box::new(tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, upstream).await?);
        }
        let mut opaque = false;
        let mut stream = tokio_util::io::InspectReader::new(stream, |bytes| {
            if !opaque && bytes.starts_with(&TLS_HANDSHAKE) {
                opaque = true;
                self.network.record_opaque(&self.to);
            } else if !opaque && self.network.spend(bytes.len()) {
                self.network.record(&self.to, bytes.to_vec());
            }
        });
        tokio::io::copy_bidirectional(&mut stream, &mut upstream).await.map(drop)
    }
}
