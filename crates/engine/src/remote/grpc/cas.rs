//! Blobs and results over gRPC: small blobs in batches, and large ones as streams.

use std::io::{Read, Write};
use std::thread;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{ReadRequest, WriteRequest};
use tonic::{Code, Status};

use super::{Grpc, Load, Pulse, TRANSFERS_AT_ONCE, status_of};
use crate::remote::api::action_cache_client::ActionCacheClient;
use crate::remote::api::content_addressable_storage_client::ContentAddressableStorageClient;
use crate::remote::{BlobId, Fault, Payload, Storage, api};

/// The most that one message of ours carries. gRPC's own limit is four times that.
const BATCH: u64 = 1 << 20;
const CHUNK: u64 = 256 << 10;
/// What a blob takes in a message beside its content, with room to spare.
const LABEL: u64 = 100;
/// A server may send a whole blob as one message.
const LARGEST_MESSAGE: usize = 64 << 20;

impl Storage for Grpc {
    fn lacking(&self, ids: &[BlobId]) -> Result<Vec<BlobId>, Fault> {
        let (mut lacking, channel) = (vec![], self.channel(0)?);
        for ids in ids.chunks((self.batch_size()? / LABEL).max(1) as usize) {
            let bytes = 2 * LABEL * ids.len() as u64;
            let answer = self.call(Load { total: bytes, piece: bytes }, async |_| {
                let question = api::FindMissingBlobsRequest {
                    instance_name: self.instance.clone(),
                    blob_digests: ids.iter().map(|id| id.to_api()).collect(),
                    ..Default::default()
                };
                let mut client = ContentAddressableStorageClient::new(channel.clone());
                Ok(client.find_missing_blobs(self.request(question)).await?.into_inner())
            })?;
            for digest in &answer.missing_blob_digests {
                lacking.push(BlobId::from_api(Some(digest))?);
            }
        }
        Ok(lacking)
    }

    fn write(&self, payloads: &[&Payload]) -> Result<(), Fault> {
        let (room, largest) = (self.batch_size()?, self.abilities()?.largest_blob);
        if payloads.iter().any(|payload| payload.id.size > largest) {
            return Err(Fault::TooLarge);
        }
        let weight = |payload: &Payload| payload.id.size + LABEL;
        let mut payloads = payloads.to_vec();
        payloads.sort_by_key(|payload| payload.id.size);
        let mut groups: Vec<(u64, Vec<&Payload>)> = vec![];
        for payload in payloads {
            match groups.last_mut().filter(|(bytes, _)| bytes + weight(payload) <= room) {
                Some((bytes, group)) => {
                    *bytes += weight(payload);
                    group.push(payload);
                }
                None => groups.push((weight(payload), vec![payload])),
            }
        }
        let write = |(bytes, group): &(u64, Vec<&Payload>)| match *bytes > room {
            true => self.write_stream(group[0]),
            false => self.write_batch(group, *bytes),
        };
        let write_together = |groups: &[(u64, Vec<&Payload>)]| {
            thread::scope(|threads| {
                let others = groups[1..].iter().map(|group| threads.spawn(|| write(group)));
                let (others, first) = (Vec::from_iter(others), write(&groups[0]));
                others.into_iter().fold(first, |all, other| all.and(other.join().unwrap()))
            })
        };
        groups.chunks(TRANSFERS_AT_ONCE).try_for_each(write_together).map_err(Fault::in_upload)
    }

    fn read(&self, id: BlobId, sink: &mut dyn Write) -> Result<bool, Fault> {
        let (channel, mut received) = (self.channel(0)?, 0);
        self.transfer(Load { total: id.size, piece: id.size.min(BATCH) }, async |pulse| {
            // After a break, it goes on where it was.
            let question = ReadRequest {
                resource_name: self.resource(&id.to_string()),
                read_offset: i64::try_from(received).unwrap_or_default(),
                read_limit: 0,
            };
            let mut client =
                ByteStreamClient::new(channel.clone()).max_decoding_message_size(LARGEST_MESSAGE);
            let read = async {
                let mut stream = client.read(self.request(question)).await?.into_inner();
                while let Some(piece) = stream.message().await? {
                    let before = received / CHUNK;
                    received += piece.data.len() as u64;
                    // A trickle is no progress.
                    if received / CHUNK > before {
                        pulse.beat();
                    }
                    if received > id.size {
                        return Ok(Err(Fault::Damaged));
                    } else if sink.write_all(&piece.data).is_err() {
                        return Ok(Err(Fault::Local));
                    }
                }
                Ok(Ok(true))
            };
            Ok(unless_absent(read.await)?.unwrap_or(Ok(false)))
        })
    }

    fn result_of(&self, action: BlobId) -> Result<Option<api::ActionResult>, Fault> {
        let (_, channel) = (self.abilities()?, self.channel(0)?);
        self.call(Load::default(), async |_| {
            let question = api::GetActionResultRequest {
                instance_name: self.instance.clone(),
                action_digest: Some(action.to_api()),
                ..Default::default()
            };
            let mut client = ActionCacheClient::new(channel.clone());
            let answer = client.get_action_result(self.request(question)).await;
            unless_absent(answer.map(tonic::Response::into_inner))
        })
    }

    fn set_result_of(&self, action: BlobId, result: &api::ActionResult) -> Result<(), Fault> {
        let channel = self.channel(0)?;
        let update = self.call(Load::default(), async |_| {
            let update = api::UpdateActionResultRequest {
                instance_name: self.instance.clone(),
                action_digest: Some(action.to_api()),
                action_result: Some(result.clone()),
                ..Default::default()
            };
            let mut client = ActionCacheClient::new(channel.clone());
            match client.update_action_result(self.request(update)).await {
                // It has evicted one of the files already, which makes the entry a miss.
                Err(status) if status.code() == Code::FailedPrecondition => Ok(()),
                answer => answer.map(drop),
            }
        });
        update.map_err(Fault::in_upload)
    }

    fn takes_results(&self) -> Result<bool, Fault> {
        Ok(self.abilities()?.takes_results)
    }

    fn wants_actions(&self) -> bool {
        true
    }
}

impl Grpc {
    fn batch_size(&self) -> Result<u64, Fault> {
        let room = self.abilities()?.largest_batch.min(BATCH);
        Ok(room.saturating_sub(LABEL + self.instance.len() as u64))
    }

    fn resource(&self, rest: &str) -> String {
        format!("{}/{rest}", self.instance).trim_start_matches('/').to_owned()
    }

    fn write_batch(&self, payloads: &[&Payload], bytes: u64) -> Result<(), Fault> {
        let item = |payload: &&Payload| {
            let mut data = vec![];
            payload.open()?.read_to_end(&mut data)?;
            let digest = Some(payload.id.to_api());
            Ok(api::batch_update_blobs_request::Request { digest, data, ..Default::default() })
        };
        let channel = self.channel(0)?;
        self.transfer(Load { total: bytes, piece: bytes }, async |_| {
            let requests = match payloads.iter().map(item).collect() {
                Ok(requests) => requests,
                Err(fault) => return Ok(Err(fault)),
            };
            let instance_name = self.instance.clone();
            let batch =
                api::BatchUpdateBlobsRequest { instance_name, requests, ..Default::default() };
            let mut client = ContentAddressableStorageClient::new(channel.clone());
            let answers = client.batch_update_blobs(self.request(batch)).await?.into_inner();
            let failure = answers.responses.iter().find_map(|it| status_of(it.status.as_ref()?));
            failure.map_or(Ok(Ok(())), Err)
        })
    }

    fn write_stream(&self, payload: &Payload) -> Result<(), Fault> {
        let (id, channel) = (payload.id, self.channel(0)?);
        // The connection takes several chunks before it sends the first.
        self.transfer(Load { total: id.size, piece: BATCH }, async |pulse| {
            let name = self.resource(&format!("uploads/{}/{id}", uuid::Uuid::new_v4()));
            let chunks = match payload.open() {
                Ok(source) => tokio_stream::iter(chunks(name, source, id.size, pulse)),
                Err(fault) => return Ok(Err(fault)),
            };
            let mut client = ByteStreamClient::new(channel.clone());
            match client.write(self.request(chunks)).await?.into_inner().committed_size {
                size if size == id.size.cast_signed() => Ok(Ok(())),
                size => Err(Status::aborted(format!("it kept {size} of {} bytes", id.size))),
            }
        })
    }
}

/// Ends early if `source` does, which the server takes for an unfinished upload.
fn chunks(
    mut name: String,
    mut source: impl Read,
    size: u64,
    pulse: Pulse,
) -> impl Iterator<Item = WriteRequest> {
    (0..size).step_by(CHUNK as usize).map_while(move |offset| {
        let mut data = vec![0; CHUNK.min(size - offset) as usize];
        source.read_exact(&mut data).ok()?;
        pulse.beat();
        Some(WriteRequest {
            resource_name: std::mem::take(&mut name),
            write_offset: offset.cast_signed(),
            finish_write: offset + CHUNK >= size,
            data,
        })
    })
}

fn unless_absent<T>(answer: Result<T, Status>) -> Result<Option<T>, Status> {
    match answer {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        other => other.map(Some),
    }
}
