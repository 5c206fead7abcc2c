//! Our standard input and output. A pipe or socket is used without a thread in between, which
//! would cost more than all the checks on a small call.

use tokio::io::{AsyncRead, AsyncWrite};

#[cfg(unix)]
fn unblocked(stream: impl std::os::fd::AsFd) -> Option<std::os::fd::OwnedFd> {
    use std::os::unix::fs::FileTypeExt;
    let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().filter(|own| own.file_type().is_fifo() || own.file_type().is_socket())?;
    // Setting the flag is the same call for a pipe.
    let stream = std::os::unix::net::UnixStream::from(std::os::fd::OwnedFd::from(file));
    stream.set_nonblocking(true).ok().map(|()| stream.into())
}

pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Some(Ok(pipe)) = unblocked(std::io::stdin()).map(tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdin())
}

pub fn output() -> Box<dyn AsyncWrite + Unpin> {
    #[cfg(unix)]
    if let Some(Ok(pipe)) = unblocked(std::io::stdout()).map(tokio::net::unix::pipe::Sender::from_owned_fd_unchecked) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdout())
}
