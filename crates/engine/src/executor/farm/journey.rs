//! One parcel's way to a worker, and its outputs' way back.

use std::fs::File;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bazel_remote_apis::google::protobuf::Timestamp;
use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Probes, Result, files};

use super::merkle::{self, Hasher};
use crate::executor::Trip;
use crate::parcel::Parcel;
use crate::remote::{self, BlobId, EXECUTOR, Ending, Endpoint, Fault, Grpc, Payload, Stage, api};

const LARGEST_LOG: u64 = 64 << 20;
/// How often an action is sent, if the server evicts its inputs or its outputs each time.
const TRIES: usize = 3;

pub struct Courier {
    pub server: Arc<Endpoint>,
    pub grpc: Arc<Grpc>,
    hasher: Hasher,
    platform: Option<api::Platform>,
    is_afresh: bool,
}

/// A command that has ended on a worker. If it succeeded, its outputs are here or `left` there.
pub struct Return {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub left: Vec<(Utf8PathBuf, BlobId)>,
    pub trip: Trip,
}

impl Courier {
    pub fn new(
        env: &Env,
        probes: &Probes,
        server: Arc<Endpoint>,
        grpc: Arc<Grpc>,
        is_afresh: bool,
    ) -> Result<Self> {
        let variable = format!("{EXECUTOR}_PLATFORM");
        let mut pairs = remote::pairs(&variable, env.get(&variable).unwrap_or_default())?;
        pairs.sort_unstable();
        let property = |(name, value): (&str, &str)| api::platform::Property {
            name: name.into(),
            value: value.into(),
        };
        let properties = Vec::from_iter(pairs.into_iter().map(property));
        let platform = (!properties.is_empty()).then_some(api::Platform { properties });
        Ok(Self { server, grpc, hasher: Hasher::new(probes), platform, is_afresh })
    }

    /// Whether the server runs actions at all.
    pub fn check(&self) -> Result<(), Fault> {
        match self.grpc.abilities()?.executes {
            true => Ok(()),
            false => Err(Fault::Inert),
        }
    }

    /// Downloads the outputs into `folder`, but for those whose places are `relayed`. Returns `None`
    /// once the action no longer `is_wanted`.
    pub fn run(
        &self,
        parcel: &Parcel,
        relayed: &[Utf8PathBuf],
        folder: &Utf8Path,
        lane: usize,
        is_wanted: &mut dyn FnMut(Stage) -> bool,
    ) -> Result<Option<Return>, Fault> {
        let mut last = Instant::now();
        let mut lap = || std::mem::replace(&mut last, Instant::now()).elapsed();
        let (action, payloads) = self.action(parcel)?;
        let mut trip = Trip { packing: lap(), ..Trip::default() };
        let (mut is_afresh, mut complaint) = (self.is_afresh, String::new());
        for _ in 0..TRIES {
            trip.sent += self.server.send(&payloads)?;
            trip.sending += lap();
            if !is_wanted(Stage::Unknown) {
                return Ok(None);
            }
            let ending = self.grpc.execute(action, is_afresh, lane, is_wanted)?;
            let waited = lap();
            let result = match ending {
                Ending::Withdrawn => return Ok(None),
                // BuildBox remembers a failure, also one that was the worker's.
                Ending::Ran { result, is_cached: true } if result.exit_code != 0 && !is_afresh => {
                    (is_afresh, trip.queued) = (true, trip.queued + waited);
                    continue;
                }
                Ending::Ran { result, .. } => result,
                Ending::Unready(answer) => {
                    self.server.forget(payloads.iter().map(|payload| payload.id));
                    (complaint, trip.queued) = (answer, trip.queued + waited);
                    continue;
                }
            };
            let worked = time_on_worker(&result).unwrap_or(waited).min(waited);
            (trip.working, trip.queued) = (trip.working + worked, trip.queued + (waited - worked));
            if let Some(mut back) = self.collect(parcel, &result, relayed, folder)? {
                back.trip = back.trip.and(Trip { receiving: lap(), ..trip });
                return Ok(Some(back));
            }
            // Its cache has outlived the files that it names.
            (is_afresh, complaint) = (true, "it has lost the outputs".into());
        }
        Err(Fault::Bungled(format!("could not run a step ({complaint})")))
    }

    /// The action, and every blob that the server needs for it.
    #[expect(deprecated, reason = "older servers know only these fields")]
    fn action(&self, parcel: &Parcel) -> Result<(BlobId, Vec<Payload>), Fault> {
        let mut payloads = vec![];
        let root = self.hasher.tree(&parcel.tree, &mut payloads)?;
        let mut command = api::Command {
            arguments: parcel.argv.clone(),
            working_directory: parcel.cwd.to_string(),
            platform: self.platform.clone(),
            ..Default::default()
        };
        let mut outputs = Vec::from_iter(parcel.outputs.iter().map(|(name, _)| name.clone()));
        outputs.sort_unstable();
        match self.grpc.abilities()?.minor_version {
            0 => command.output_files = outputs,
            _ => command.output_paths = outputs,
        }
        let command = Payload::message(&command);
        let action = Payload::message(&api::Action {
            command_digest: Some(command.id.to_api()),
            input_root_digest: Some(root.to_api()),
            platform: self.platform.clone(),
            ..Default::default()
        });
        let id = action.id;
        payloads.extend([command, action]);
        Ok((id, payloads))
    }

    /// `None` if the server lacks something that the result names.
    fn collect(
        &self,
        parcel: &Parcel,
        result: &api::ActionResult,
        relayed: &[Utf8PathBuf],
        folder: &Utf8Path,
    ) -> Result<Option<Return>, Fault> {
        let (mut wanted, mut left) = (vec![], vec![]);
        for (name, place) in parcel.outputs.iter().filter(|_| result.exit_code == 0) {
            let file = result.output_files.iter().find(|file| file.path == *name);
            let file = file.ok_or_else(|| Fault::Bungled(format!("did not return {name}")))?;
            let id = BlobId::from_api(file.digest.as_ref())?;
            self.server.has([id]);
            match place.as_ref().filter(|place| relayed.contains(place)) {
                Some(place) => left.push((place.clone(), id)),
                None => wanted.push((folder.join(name), id)),
            }
        }
        let download = |(path, id): &(Utf8PathBuf, BlobId)| {
            Ok::<_, Fault>(self.server.receive(*id, File::create(path)?)?.is_some())
        };
        let (are_here, stdout, stderr) = thread::scope(|threads| {
            let downloads = Vec::from_iter(wanted.iter().map(|it| threads.spawn(|| download(it))));
            let stdout = self.text(&result.stdout_raw, result.stdout_digest.as_ref());
            let stderr = self.text(&result.stderr_raw, result.stderr_digest.as_ref());
            let are_here = downloads.into_iter().map(|it| it.join().unwrap());
            (are_here.collect::<Result<Vec<bool>, _>>(), stdout, stderr)
        });
        let (false, Some(stdout), Some(stderr)) = (are_here?.contains(&false), stdout?, stderr?)
        else {
            return Ok(None);
        };
        let trip = Trip { received: wanted.iter().map(|(_, id)| id.size).sum(), ..Trip::default() };
        Ok(Some(Return { status: result.exit_code, stdout, stderr, left, trip }))
    }

    /// What a command printed, which a result may hold, or name, or both.
    fn text(&self, raw: &[u8], digest: Option<&api::Digest>) -> Result<Option<Vec<u8>>, Fault> {
        let Some(digest) = digest.filter(|it| it.size_bytes != 0) else {
            return Ok(Some(raw.into()));
        };
        let (id, mut bytes) = (BlobId::from_api(Some(digest))?, vec![]);
        if id == BlobId::of(raw) {
            Ok(Some(raw.into()))
        } else if id.size > LARGEST_LOG {
            Err(Fault::Bungled("returned an endless log".into()))
        } else {
            Ok(self.server.receive(id, &mut bytes)?.map(|_| bytes))
        }
    }
}

/// Puts the outputs from `folder` in their places, and receipts for those that are `left`.
pub fn unpack(
    parcel: &Parcel,
    folder: &Utf8Path,
    left: &[(Utf8PathBuf, BlobId)],
) -> Result<(), Fault> {
    for (name, place) in &parcel.outputs {
        let Some(place) = place else { continue };
        match left.iter().find(|(path, _)| path == place) {
            Some((_, id)) => merkle::write_receipt(place, *id)?,
            None => files::replace(place, &mut File::open(folder.join(name))?, false)?,
        }
    }
    Ok(())
}

fn time_on_worker(result: &api::ActionResult) -> Option<Duration> {
    let times = result.execution_metadata.as_ref()?;
    let seconds =
        |time: Option<Timestamp>| time.map(|it| it.seconds as f64 + f64::from(it.nanos) / 1e9);
    let between = |start, end| Duration::try_from_secs_f64(seconds(end)? - seconds(start)?).ok();
    between(times.worker_start_timestamp, times.worker_completed_timestamp)
        .or_else(|| between(times.execution_start_timestamp, times.execution_completed_timestamp))
}
