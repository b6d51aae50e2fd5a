//! Tries the server with one action, for `doctor`.

use std::time::Instant;

use camino::Utf8Path;
use gpukiln_base::{Context, Error, Result, Scratch};

use super::journey::Courier;
use super::{IDLE_TIMEOUTS, UNSTARTED};
use crate::executor::Trip;
use crate::parcel::{Homebound, Parcel};
use crate::remote::{Fault, Servers, Stage};

pub struct FarmTrial {
    /// Its address, without any secret.
    pub server: String,
    /// The newest version of the API that it speaks.
    pub api: String,
    pub trip: Trip,
    /// What the parcel made of the action's log and outputs.
    pub verdict: Homebound<String>,
}

/// `None` if the environment names no such server.
pub fn try_farm(
    context: &Context,
    parcel: impl FnOnce() -> Homebound<Parcel>,
) -> Result<Option<FarmTrial>> {
    let Some((server, grpc)) = Servers::named(context)?.executor else { return Ok(None) };
    let courier = Courier::new(&context.env, &context.probes, server.clone(), grpc, true)?;
    let parcel = parcel().map_err(|why| {
        Error::unavailable(format!("no step can go to {}: {why}", server.title()))
    })?;
    let trial = courier.try_out(&parcel, &Scratch::new()?);
    trial.map(Some).map_err(|fault| Error::unavailable(server.describe(&fault)))
}

impl Courier {
    fn try_out(&self, parcel: &Parcel, folder: &Utf8Path) -> Result<FarmTrial, Fault> {
        self.check()?;
        let start = Instant::now();
        let mut is_wanted = |stage| {
            let timeouts = if stage == Stage::Queued { 1 } else { IDLE_TIMEOUTS };
            start.elapsed() < self.grpc.timeout() * timeouts
        };
        let back = self.run(parcel, &[], folder, 0, &mut is_wanted)?;
        let back = back.ok_or_else(|| Fault::Unfit(UNSTARTED.into()))?;
        let log = String::from_utf8_lossy(&back.stderr).into_owned();
        if back.status != 0 {
            let (status, log) = (back.status, log.trim());
            return Err(Fault::Bungled(format!(
                "cannot run this machine's programs (exit status {status}: {log})"
            )));
        }
        Ok(FarmTrial {
            server: self.server.origin(),
            api: format!("2.{}", self.grpc.abilities()?.minor_version),
            trip: back.trip,
            verdict: (parcel.accept)(log, folder),
        })
    }
}
