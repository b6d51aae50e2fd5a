//! Works out, from the trace of one remote build, how long it would take on more workers.
//!
//! Each step keeps its measured times. Local steps and packing take a core of the client, work takes a
//! worker, transfers take only time, and nothing is queued but for want of those.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs;

use serde_json::Value;

use crate::{Result, print_header, print_row};

const WORKERS: [usize; 4] = [1, 16, 64, 256];
const CLIENT_CORES: [usize; 2] = [2, 16];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Client,
    Worker,
    Wire,
}

/// A step, or one leg of a remote step's trip. It comes after those that it needs.
struct Leg {
    name: String,
    place: Place,
    micros: u64,
    needs: Vec<usize>,
}

pub fn run(trace: &str) -> Result<()> {
    let legs =
        read(&serde_json::from_slice(&fs::read(trace)?)?).ok_or("that is no trace of gpukiln's")?;
    // For each leg, the longest chain that starts with it.
    let mut chains = Vec::from_iter(legs.iter().map(|leg| leg.micros));
    for (at, leg) in legs.iter().enumerate().rev() {
        leg.needs
            .iter()
            .for_each(|&need| chains[need] = chains[need].max(legs[need].micros + chains[at]));
    }
    let seconds = |micros: u64| format!("{:.1}", micros as f64 / 1e6);
    let total =
        |place| seconds(legs.iter().filter(|it| it.place == place).map(|it| it.micros).sum());
    println!(
        "Measured: {} s on the client and {} s on workers. The longest chain:\n",
        total(Place::Client),
        total(Place::Worker)
    );
    let longest = |after: Option<usize>| {
        let next =
            (0..legs.len()).filter(|&at| after.is_none_or(|it| legs[at].needs.contains(&it)));
        next.max_by_key(|&at| chains[at])
    };
    let chain = std::iter::successors(longest(None), |&at| longest(Some(at)));
    for at in chain.filter(|&at| legs[at].micros >= 50_000) {
        println!("- {} s {}", seconds(legs[at].micros), legs[at].name);
    }
    println!("\nSimulated seconds, by the number of workers:\n");
    let titles = WORKERS.map(|it| it.to_string());
    print_header(&Vec::from_iter(
        ["client's cores"].into_iter().chain(titles.iter().map(String::as_str)),
    ));
    for cores in CLIENT_CORES {
        let times =
            WORKERS.map(|workers| seconds(simulate(&legs, &chains, [cores, workers, usize::MAX])));
        print_row([cores.to_string()].into_iter().chain(times));
    }
    Ok(())
}

fn read(trace: &Value) -> Option<Vec<Leg>> {
    let (mut legs, mut last_leg_of) = (Vec::<Leg>::new(), HashMap::new());
    for event in trace["traceEvents"].as_array()? {
        let (step, name) = (event["args"]["step"].as_str()?, event["name"].as_str()?);
        let (place, needs) = match event["args"]["needs"].as_array() {
            Some(needs) => {
                let needs = needs.iter().map(|it| last_leg_of.get(it.as_str()?).copied());
                // A remote step is its legs, which follow.
                ((event["pid"] == 1).then_some(Place::Client), needs.collect::<Option<_>>()?)
            }
            None => {
                let place = match name {
                    "pack" => Some(Place::Client),
                    "work" => Some(Place::Worker),
                    "queue" => None,
                    _ => Some(Place::Wire),
                };
                (place, vec![legs.len().checked_sub(1)?])
            }
        };
        let micros = place.and(event["dur"].as_u64()).unwrap_or(0);
        last_leg_of.insert(step, legs.len());
        legs.push(Leg {
            name: format!("{step}: {name}"),
            place: place.unwrap_or(Place::Wire),
            micros,
            needs,
        });
    }
    Some(legs)
}

/// As the scheduler does, it starts the longest chain first. `free` is the room at each [`Place`].
fn simulate(legs: &[Leg], chains: &[u64], mut free: [usize; 3]) -> u64 {
    let mut waiting = Vec::from_iter(0..legs.len());
    waiting.sort_by_key(|&at| Reverse(chains[at]));
    let (mut now, mut running, mut is_done) = (0, BinaryHeap::new(), vec![false; legs.len()]);
    loop {
        waiting.retain(|&at| {
            let room = &mut free[legs[at].place as usize];
            let starts = *room > 0 && legs[at].needs.iter().all(|&need| is_done[need]);
            *room -= usize::from(starts);
            running.extend(starts.then_some(Reverse((now + legs[at].micros, at))));
            !starts
        });
        let Some(Reverse((end, at))) = running.pop() else { return now };
        (now, is_done[at]) = (end, true);
        free[legs[at].place as usize] += 1;
    }
}
