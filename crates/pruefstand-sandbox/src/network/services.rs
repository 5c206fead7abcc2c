//! Just enough of SMTP and Redis that a client says all that it came to say.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use super::stream::{Conversation, Stream};

impl Conversation<'_> {
    pub async fn take_mail(&mut self, mut stream: Stream, transcript: &mut Vec<u8>) -> io::Result<()> {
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

    /// Agrees to every Redis command. Clients answer a hang-up with seconds of retries.
    pub async fn take_commands(&self, mut stream: Stream) -> io::Result<()> {
        loop {
            let mut command = Vec::new();
            let whole = self.read_command(&mut stream, &mut command).await;
            let name =
                command.split(|byte| *byte == b'\n').nth(2).unwrap_or_default().trim_ascii().to_ascii_uppercase();
            self.network.record(&self.to, command);
            let reply: &[u8] = match &name[..] {
                _ if whole?.is_none() => return self.listen(stream).await,
                b"HELLO" => b"%3\r\n+server\r\n+redis\r\n+version\r\n+7.4.1\r\n+proto\r\n:3\r\n",
                b"PING" => b"+PONG\r\n",
                _ => b"+OK\r\n",
            };
            stream.write_all(reply).await?;
            stream.flush().await?;
        }
    }

    /// `None` if the bytes are no command after all.
    async fn read_command(&self, stream: &mut Stream, command: &mut Vec<u8>) -> io::Result<Option<()>> {
        let Some(words) = read_number(stream, command).await? else { return Ok(None) };
        for _ in 0..words {
            match read_number(stream, command).await? {
                Some(length) if self.network.spend(length as usize + 8) => {
                    stream.take(u64::from(length) + 2).read_to_end(command).await?
                }
                _ => return Ok(None),
            };
        }
        Ok(Some(()))
    }
}

/// A line such as `*3` or `$5`.
async fn read_number(stream: &mut Stream, command: &mut Vec<u8>) -> io::Result<Option<u32>> {
    let start = command.len() + 1;
    stream.take(16).read_until(b'\n', command).await?;
    Ok(command.get(start..).and_then(|digits| std::str::from_utf8(digits).ok()?.trim().parse().ok()))
}
