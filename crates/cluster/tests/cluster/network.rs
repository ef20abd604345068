//! A network in simulated time, which delays and reorders packets, and in which ranks stall.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    ops::Range,
    time::Duration,
};
use unmaze_cluster::{Event, Node, Rank, Transport};

const STEP: Duration = Duration::from_millis(5);
/// A packet takes up to this many steps, and one in a hundred up to this many.
const USUAL_DELAY: u32 = 3;
const LONGEST_DELAY: u32 = 20;

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[derive(Default)]
struct Port {
    incoming: VecDeque<(Rank, Vec<u8>)>,
    outgoing: Vec<(Rank, Vec<u8>)>,
}

impl Transport for Port {
    fn send(&mut self, to: Rank, packet: Vec<u8>) {
        self.outgoing.push((to, packet));
    }

    fn receive(&mut self, _: Duration) -> io::Result<Option<(Rank, Vec<u8>)>> {
        Ok(self.incoming.pop_front())
    }
}

/// What arrives in place of a packet.
type Meddler = Box<dyn FnMut(Vec<u8>) -> Vec<Vec<u8>>>;

pub struct Network {
    pub nodes: Vec<Node>,
    pub now: Duration,
    pub random: fastrand::Rng,
    pub meddler: Meddler,
    ports: Vec<Port>,
    /// By the time of their arrival, each with its sender and its receiver.
    in_flight: BTreeMap<Duration, Vec<(Rank, Rank, Vec<u8>)>>,
    stalls: Vec<(Rank, Range<Duration>)>,
}

impl Network {
    pub fn new(ranks: u32, seed: u64) -> Self {
        Self {
            nodes: (0..ranks).map(|rank| Node::new(Rank(rank), ranks)).collect(),
            now: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            meddler: Box::new(|packet| vec![packet]),
            ports: (0..ranks).map(|_| Port::default()).collect(),
            in_flight: BTreeMap::new(),
            stalls: Vec::new(),
        }
    }

    /// Stops a rank as SIGSTOP would: what is sent to it waits.
    pub fn stall(&mut self, rank: Rank, time: Range<Duration>) {
        self.stalls.push((rank, time));
    }

    pub fn is_awake(&self, rank: Rank) -> bool {
        !self.stalls.iter().any(|(stalled, time)| *stalled == rank && time.contains(&self.now))
    }

    /// Lets `time` pass. `user` gets each event, with the node that had it and the time.
    pub fn run(&mut self, time: Duration, mut user: impl FnMut(&mut Node, Event, Duration)) {
        let end = self.now + time;
        while self.now < end {
            self.now += STEP;
            let mut arrivals = self.in_flight.remove(&self.now).unwrap_or_default();
            self.random.shuffle(&mut arrivals);
            arrivals.into_iter().for_each(|(from, to, packet)| self.ports[to.at()].incoming.push_back((from, packet)));
            for rank in (0..self.nodes.len() as u32).map(Rank) {
                if self.is_awake(rank) {
                    self.step(rank, &mut user);
                }
            }
        }
    }

    fn step(&mut self, rank: Rank, user: &mut impl FnMut(&mut Node, Event, Duration)) {
        let (node, port) = (&mut self.nodes[rank.at()], &mut self.ports[rank.at()]);
        while let Ok(Some((from, packet))) = port.receive(Duration::ZERO) {
            node.hear(from, &packet, self.now);
        }
        while let Some(event) = node.next_event() {
            user(node, event, self.now);
        }
        node.speak(port, self.now);
        for (to, packet) in port.outgoing.drain(..) {
            for packet in (self.meddler)(packet) {
                let most = if self.random.u32(..100) == 0 { LONGEST_DELAY } else { USUAL_DELAY };
                self.in_flight.entry(self.now + STEP * self.random.u32(1..=most)).or_default().push((rank, to, packet));
            }
        }
    }
}

/// A meddler that calls `change` with the first packet that has `mark`, and with the place of that.
pub fn meddle_once(mark: &'static [u8], change: fn(Vec<u8>, usize) -> Vec<Vec<u8>>) -> Meddler {
    let mut is_done = false;
    Box::new(move |packet| match packet.windows(mark.len()).position(|part| part == mark).filter(|_| !is_done) {
        Some(place) => {
            is_done = true;
            change(packet, place)
        }
        None => vec![packet],
    })
}

pub fn damage(mut packet: Vec<u8>, place: usize) -> Vec<Vec<u8>> {
    packet[place] ^= 1;
    vec![packet]
}
