//! How long a server may hold up a build.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use gpukiln_base::process::{self, POLL};

use super::Fault;

/// A transfer is on time if it takes this long, plus its bytes at this rate.
const FAIR_LATENCY: Duration = Duration::from_secs(1);
const FAIR_BYTES_PER_SECOND: f64 = 250_000.0;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub struct Patience {
    pub limit: Duration,
    /// By how much recent transfers were late, less what prompt ones made up for. A timeout alone
    /// would let a server be just under it a thousand times. With it comes the moment up to which
    /// that is counted, so that transfers that are late together count once.
    lateness: Mutex<(Duration, Instant)>,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self { limit, lateness: Mutex::new((Duration::ZERO, Instant::now())) }
    }

    /// After how long one transfer is given up.
    pub fn timeout(&self, bytes: u64) -> Duration {
        fair_time(bytes) + self.limit
    }

    /// Enters a transfer that has just ended.
    pub fn account(&self, start: Instant, bytes: u64) -> Result<(), Fault> {
        let (due, now) = (start + fair_time(bytes), Instant::now());
        let (lateness, counted) = &mut *self.lateness.lock().unwrap();
        if now > due {
            *lateness += now.saturating_duration_since(due.max(*counted));
            *counted = now;
        }
        *lateness = lateness.saturating_sub(due.saturating_duration_since(now));
        if *lateness > self.limit { Err(Fault::Slow) } else { Ok(()) }
    }

    pub fn backoff(&self) -> Backoff {
        Backoff { next: FIRST_PAUSE, left: self.limit, tries: 1 }
    }
}

fn fair_time(bytes: u64) -> Duration {
    FAIR_LATENCY + Duration::from_secs_f64(bytes as f64 / FAIR_BYTES_PER_SECOND)
}

/// The pauses between the tries of one request. Each is twice the last.
pub struct Backoff {
    next: Duration,
    left: Duration,
    pub tries: u32,
}

impl Backoff {
    /// Waits for at least as long as the server has `asked`. Returns whether to try again.
    pub fn pause(&mut self, asked: Option<Duration>) -> bool {
        let pause = self.next.max(asked.unwrap_or_default());
        let Some(left) = self.left.checked_sub(pause) else { return false };
        *self = Self { next: self.next * 2, left, tries: self.tries + 1 };
        let start = Instant::now();
        while start.elapsed() < pause && !process::is_interrupted() {
            thread::sleep(POLL);
        }
        !process::is_interrupted()
    }
}
