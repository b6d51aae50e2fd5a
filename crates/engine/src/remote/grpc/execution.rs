//! Has a server run one action, and follows it across broken streams.

use std::cell::{Cell, RefCell};
use std::error::Error as _;
use std::pin::pin;
use std::time::{Duration, Instant};

use bazel_remote_apis::google::longrunning::operation::Result as Outcome;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::longrunning::{CancelOperationRequest, Operation};
use prost::Message;
use tonic::{Code, Status};

use super::{Channel, Grpc, Pulse, status_of};
use crate::remote::api::execution_client::ExecutionClient;
use crate::remote::{BlobId, Fault, api};

/// Proxies commonly allow a connection 100 streams.
const STREAMS_PER_CONNECTION: usize = 48;
/// A stream that lasted this long had a connection that worked.
const HEALTHY: Duration = Duration::from_secs(1);
/// Whoever withdraws an action has better things to do than wait for the answer.
const FAREWELL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The server has not said.
    Unknown,
    Queued,
    Running,
}

pub enum Ending {
    Ran {
        result: Box<api::ActionResult>,
        is_cached: bool,
    },
    /// It did not run, as the server says here, perhaps for want of an input that was evicted.
    Unready(String),
    Withdrawn,
}

/// What is known of the operation that runs the action.
struct Progress {
    name: RefCell<Option<String>>,
    stage: Cell<Stage>,
    pulse: Pulse,
}

impl Grpc {
    /// `lane` is one that no other running action has. The action is cancelled once it no longer
    /// `is_wanted`.
    pub fn execute(
        &self,
        action: BlobId,
        is_afresh: bool,
        lane: usize,
        is_wanted: &mut dyn FnMut(Stage) -> bool,
    ) -> Result<Ending, Fault> {
        let connection = 1 + lane / STREAMS_PER_CONNECTION;
        let channel = self.channel(connection)?;
        let order = api::ExecuteRequest {
            instance_name: self.instance.clone(),
            action_digest: Some(action.to_api()),
            skip_cache_lookup: is_afresh,
            inline_stdout: true,
            inline_stderr: true,
            ..Default::default()
        };
        let progress =
            Progress { name: None.into(), stage: Stage::Unknown.into(), pulse: Pulse::new() };
        let ending = self.see_through(&order, connection, &progress, is_wanted);
        let is_given_up = matches!(ending, Ok(Ending::Withdrawn) | Err(Fault::Local));
        if let Some(name) = progress.name.take().filter(|_| is_given_up) {
            // A server without this call goes by the closed stream.
            let request = self.request(CancelOperationRequest { name });
            _ = self.within(FAREWELL, OperationsClient::new(channel).cancel_operation(request));
        }
        ending
    }

    fn see_through(
        &self,
        order: &api::ExecuteRequest,
        connection: usize,
        progress: &Progress,
        is_wanted: &mut dyn FnMut(Stage) -> bool,
    ) -> Result<Ending, Fault> {
        let mut backoff = self.patience.backoff();
        loop {
            let (start, was_named) = (Instant::now(), progress.name.borrow().is_some());
            let mut stream = pin!(self.follow(order, self.channel(connection)?, progress));
            let ended = loop {
                if let Some(ended) = self.poll(stream.as_mut())? {
                    break ended;
                } else if !is_wanted(progress.stage.get()) {
                    return Ok(Ending::Withdrawn);
                } else if progress.pulse.silence() > self.timeout() {
                    // A long compile is silent, and so is a dead wire.
                    self.capabilities(connection)?;
                    progress.pulse.beat();
                }
            };
            let status = match ended {
                Ok(operation) => match conclude(operation)? {
                    Ok(ran) => return Ok(ran),
                    Err(status) => {
                        progress.name.take();
                        status
                    }
                },
                Err(status) if status.code() == Code::NotFound && was_named => {
                    progress.name.take();
                    Status::unavailable("it forgot the operation")
                }
                Err(status) => {
                    if progress.name.borrow().is_some() && start.elapsed() > HEALTHY {
                        backoff = self.patience.backoff();
                    }
                    status
                }
            };
            let answer = format!("{:?}: {}", status.code(), status.message());
            match status.code() {
                Code::FailedPrecondition | Code::NotFound => return Ok(Ending::Unready(answer)),
                Code::Internal | Code::DeadlineExceeded | Code::Cancelled | Code::Unknown
                    if status.source().is_none() =>
                {
                    // Proxies end a quiet stream in these ways, and BuildBox says so of a missing input.
                    if progress.name.borrow().is_none() || !backoff.pause(None) {
                        return Ok(Ending::Unready(answer));
                    }
                }
                _ => self.bear(&status, &mut backoff)?,
            }
        }
    }

    /// Starts the action unless its operation has a name. Returns that once it is done.
    async fn follow(
        &self,
        order: &api::ExecuteRequest,
        channel: Channel,
        progress: &Progress,
    ) -> Result<Operation, Status> {
        let (mut client, name) = (ExecutionClient::new(channel), progress.name.borrow().clone());
        let stream = match name {
            None => client.execute(self.request(order.clone())).await,
            Some(name) => {
                client.wait_execution(self.request(api::WaitExecutionRequest { name })).await
            }
        };
        let mut stream = stream?.into_inner();
        while let Some(operation) = stream.message().await? {
            if operation.done {
                return Ok(operation);
            }
            progress.pulse.beat();
            progress.stage.set(stage_of(&operation));
            progress.name.replace(Some(operation.name).filter(|name| !name.is_empty()));
        }
        Err(Status::unavailable("it ended the stream before the step"))
    }
}

fn stage_of(operation: &Operation) -> Stage {
    let decode = |bytes: &[u8]| api::ExecuteOperationMetadata::decode(bytes).ok();
    match operation.metadata.as_ref().and_then(|any| decode(&any.value)).map(|it| it.stage()) {
        Some(api::execution_stage::Value::Queued) => Stage::Queued,
        Some(api::execution_stage::Value::Executing) => Stage::Running,
        _ => Stage::Unknown,
    }
}

/// The result of an operation that is done, or why the action did not run to its end.
fn conclude(operation: Operation) -> Result<Result<Ending, Status>, Fault> {
    let response = match operation.result {
        Some(Outcome::Response(any)) => api::ExecuteResponse::decode(&any.value[..]).ok(),
        Some(Outcome::Error(status)) => return status_of(&status).map(Err).ok_or(Fault::Damaged),
        None => None,
    };
    let response = response.ok_or(Fault::Damaged)?;
    match response.status.as_ref().and_then(status_of) {
        Some(status) => Ok(Err(status)),
        None => {
            let result = response.result.ok_or(Fault::Damaged)?.into();
            Ok(Ok(Ending::Ran { result, is_cached: response.cached_result }))
        }
    }
}
