//! As much of a kubelet as a port-forward needs.

use anyhow::Result;
use doorward_testbed::Certificate;
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

/// Takes one port-forward to `pod_port`, and carries it to `target` on loopback.
pub async fn forward(
    listener: TcpListener,
    certificate: Certificate,
    pod_port: u16,
    target: u16,
) -> Result<()> {
    let stream = certificate.acceptor()?.accept(listener.accept().await?.0).await?;
    let agree = |_: &Request, mut response: Response| {
        response
            .headers_mut()
            .insert("sec-websocket-protocol", "v4.channel.k8s.io".parse().unwrap());
        Ok(response)
    };
    let mut socket = tokio_tungstenite::accept_hdr_async(stream, agree).await?;
    // Each frame begins with its channel: 0 for data, 1 for errors. Each opens with the port.
    for channel in [0, 1] {
        socket.send(Message::binary([&[channel][..], &pod_port.to_le_bytes()].concat())).await?;
    }
    let mut pod = TcpStream::connect(("127.0.0.1", target)).await?;
    loop {
        let mut frame = vec![0];
        frame.reserve(4096);
        tokio::select! {
            Some(Ok(Message::Binary(data))) = socket.next() => pod.write_all(&data[1..]).await?,
            Ok(1..) = pod.read_buf(&mut frame) => socket.send(Message::binary(frame)).await?,
            else => return Ok(()),
        }
    }
}
