//! A port that can refuse connections for a time.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};

/// Serves the connections of a [`Listener`].
pub(super) trait Handler: Send + Sync + 'static {
    /// `turn` counts the connections before this one.
    fn serve(
        &self,
        client: &mut TcpStream,
        turn: usize,
    ) -> impl Future<Output = io::Result<()>> + Send;
}

/// The task that accepts connections and owns them. Dropping `stop` ends it.
#[derive(Debug)]
struct Listening {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Debug)]
pub(super) struct Listener<H> {
    pub(super) address: SocketAddr,
    pub(super) handler: Arc<H>,
    accepted: Arc<AtomicUsize>,
    listening: Mutex<Option<Listening>>,
    /// Bound but not listening: it keeps the port ours while connections are refused.
    _reservation: TcpSocket,
}

impl<H: Handler> Listener<H> {
    pub(super) fn start(ip: IpAddr, handler: H) -> io::Result<Self> {
        let reservation = bind(SocketAddr::new(ip, 0))?;
        let listener = Self {
            address: reservation.local_addr()?,
            handler: Arc::new(handler),
            accepted: Arc::default(),
            listening: Mutex::new(None),
            _reservation: reservation,
        };
        listener.listen()?;
        Ok(listener)
    }

    pub(super) fn listen(&self) -> io::Result<()> {
        let mut listening = self.listening.lock();
        if listening.is_none() {
            let socket = bind(self.address)?.listen(1024)?;
            let (stop, stopped) = oneshot::channel();
            let (handler, accepted) = (Arc::clone(&self.handler), Arc::clone(&self.accepted));
            let task = tokio::spawn(accept(socket, handler, accepted, stopped));
            *listening = Some(Listening { stop, task });
        }
        Ok(())
    }

    /// Resets every open connection and refuses new ones.
    pub(super) async fn cut(&self) {
        let listening = self.listening.lock().take();
        if let Some(Listening { stop, task }) = listening {
            drop(stop);
            let _ = task.await;
        }
    }

    pub(super) fn accepted(&self) -> usize {
        self.accepted.load(SeqCst)
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn accept(
    socket: TcpListener,
    handler: Arc<impl Handler>,
    accepted: Arc<AtomicUsize>,
    mut stopped: oneshot::Receiver<()>,
) {
    let (reset, _) = watch::channel(());
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stopped => break,
            Some(_) = connections.join_next() => {}
            Ok((mut client, _)) = socket.accept() => {
                let turn = accepted.fetch_add(1, SeqCst);
                let (handler, mut reset) = (Arc::clone(&handler), reset.subscribe());
                connections.spawn(async move {
                    let _ = client.set_nodelay(true);
                    tokio::select! {
                        _ = handler.serve(&mut client, turn) => {}
                        _ = reset.changed() => drop(client.set_zero_linger()),
                    }
                });
            }
        }
    }
    drop((socket, reset));
    connections.join_all().await;
}
