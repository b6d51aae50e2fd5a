//! A wire between gpukiln and a server on loopback, which counts, delays, cuts and corrupts. The
//! benchmark uses this file too.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Wire {
    /// In each direction.
    pub delay: Duration,
    /// In what the server sends, this word is put in capitals.
    pub corrupts: Option<&'static str>,
    /// It breaks once, when the client has sent this many bytes.
    pub breaks_after_sent: Option<u64>,
    pub breaks_after_received: Option<u64>,
    /// Bytes, as the client sees them.
    pub sent: u64,
    pub received: u64,
    sockets: Vec<TcpStream>,
}

impl Wire {
    /// Breaks the connections that there are.
    pub fn cut(&mut self) {
        self.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Returns when these bytes are due at the other end.
    fn carry(&mut self, bytes: &mut [u8], is_upward: bool) -> Instant {
        let (count, limit) = match is_upward {
            true => (&mut self.sent, &mut self.breaks_after_sent),
            false => (&mut self.received, &mut self.breaks_after_received),
        };
        *count += bytes.len() as u64;
        if limit.take_if(|limit| count > limit).is_some() {
            self.cut();
        }
        if let Some(word) = self.corrupts.filter(|_| !is_upward)
            && let Some(at) = memchr::memmem::find(bytes, word.as_bytes())
        {
            bytes[at..at + word.len()].make_ascii_uppercase();
        }
        Instant::now() + self.delay
    }
}

pub struct Proxy {
    pub port: u16,
    pub wire: Arc<Mutex<Wire>>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), wire: Arc::default() };
        let wire = proxy.wire.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                let copy = |socket: &TcpStream| socket.try_clone().unwrap();
                wire.lock().unwrap().sockets.extend([copy(&client), copy(&server)]);
                pump(copy(&client), copy(&server), wire.clone(), true);
                pump(server, client, wire.clone(), false);
            }
        });
        proxy
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, wire: Arc<Mutex<Wire>>, is_upward: bool) {
    let (sender, receiver) = mpsc::channel();
    _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let due = wire.lock().unwrap().carry(&mut buffer[..count], is_upward);
            _ = sender.send((due, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        _ = receiver.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        _ = to.shutdown(Shutdown::Both);
    });
}
