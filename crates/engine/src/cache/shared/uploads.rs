//! A queue of uploads, so that no compile waits for the network.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use gpukiln_base::process::{self, POLL};

const MOST_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Uploads(Arc<(Mutex<Queue>, Condvar)>);

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    /// Each ends when it finds nothing waiting.
    threads: usize,
}

impl Uploads {
    pub fn add(&self, upload: impl FnOnce() + Send + 'static) {
        let mut queue = self.0.0.lock().unwrap();
        queue.waiting.push_back(Box::new(upload));
        if queue.threads == MOST_AT_ONCE {
            return;
        }
        queue.threads += 1;
        let shared = self.0.clone();
        std::thread::spawn(move || {
            let (queue, ended) = &*shared;
            let next = || {
                let mut queue = queue.lock().unwrap();
                let upload = queue.waiting.pop_front();
                queue.threads -= usize::from(upload.is_none());
                upload
            };
            std::iter::from_fn(next).for_each(|upload| upload());
            ended.notify_all();
        });
    }

    /// Returns when all are done, or at an interrupt.
    pub fn wait(&self) {
        let (queue, ended) = &*self.0;
        let mut queue = queue.lock().unwrap();
        while queue.threads > 0 && !process::is_interrupted() {
            queue = ended.wait_timeout(queue, POLL).unwrap().0;
        }
    }
}
