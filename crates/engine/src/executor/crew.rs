//! The processes of one run of the scheduler, which may share its executor with others.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gpukiln_base::lineage::Handle;
use gpukiln_base::process;

#[derive(Default)]
pub struct Crew {
    is_closed: AtomicBool,
    members: Mutex<Vec<Handle>>,
}

impl Crew {
    /// Whether a further process may start.
    pub fn is_open(&self) -> bool {
        !self.is_closed.load(Relaxed) && !process::is_interrupted()
    }

    /// Those that are running go on.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub fn enlist(&self) -> Handle {
        let handle = Handle::default();
        self.members.lock().unwrap().push(handle.clone());
        handle
    }

    /// Nobody waits for its work any more.
    pub fn dismiss(&self) {
        self.close();
        self.members.lock().unwrap().iter().for_each(|handle| handle.lineage().ask_to_stop());
    }
}
