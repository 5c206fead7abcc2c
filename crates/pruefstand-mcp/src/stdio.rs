//! Reads a server's standard output, one message a line.

use futures_util::StreamExt;
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use crate::Error;
use crate::link::{Inbox, Incoming};

fn codec(limit: usize) -> AnyDelimiterCodec {
    AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit)
}

pub fn lines<R: AsyncRead>(stream: R, limit: usize) -> FramedRead<R, AnyDelimiterCodec> {
    FramedRead::with_capacity(stream, codec(limit), 1 << 16)
}

pub async fn read(stdout: impl AsyncRead + Unpin, inbox: Inbox) {
    let mut lines = lines(stdout, inbox.limit());
    while let Some(line) = lines.next().await {
        let taken = match line {
            Ok(line) => inbox.take(&line).await,
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Err(Error::too_long(inbox.limit())),
            Err(AnyDelimiterCodecError::Io(_)) => break,
        };
        if let Err(error) = taken {
            return inbox.refuse(error).await;
        }
        // The link may have become a lasting one since this task began.
        if lines.decoder().max_length() != inbox.limit() {
            *lines.decoder_mut() = codec(inbox.limit());
        }
    }
    inbox.pass(Incoming::Ended(Error::Closed)).await;
}
