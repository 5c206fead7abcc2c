//! Reads a server's standard output, one message a line.

use futures_util::StreamExt;
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use crate::link::{Inbox, Incoming};
use crate::{Error, MAX_MESSAGE_MIB};

pub fn lines<R: AsyncRead>(stream: R) -> FramedRead<R, AnyDelimiterCodec> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_MESSAGE_MIB << 20);
    FramedRead::with_capacity(stream, codec, 1 << 16)
}

pub async fn read(stdout: impl AsyncRead + Unpin, inbox: Inbox) {
    let mut lines = lines(stdout);
    while let Some(line) = lines.next().await {
        let taken = match line {
            Ok(line) => inbox.take(&line).await,
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Err(Error::too_long()),
            Err(AnyDelimiterCodecError::Io(_)) => break,
        };
        if let Err(error) = taken {
            return inbox.refuse(error).await;
        }
    }
    inbox.pass(Incoming::Ended(Error::Closed)).await;
}
