//! The reader of a checkpoint's states. Their digests would turn every change away, so the harness computes those.
#![no_main]

use std::{collections::BTreeMap, sync::LazyLock};
use unmaze_executor::{
    Code, Coverage, Executor, Options,
    persist::{Blobs, Digest, Memo},
};
use unmaze_solver::Config;

const PROGRAM: &str = "version 1\n@main strong function 0\n  registers 32\nb0:\n  return 0:32\n";
static CODE: LazyLock<Code> = LazyLock::new(|| Code::new(None, unmaze_ir::parse(PROGRAM).unwrap(), None).unwrap());

#[derive(Default)]
struct Shelf(BTreeMap<Digest, Vec<u8>>);

impl Blobs for Shelf {
    fn put(&mut self, digest: Digest, blob: &[u8]) {
        self.0.insert(digest, blob.into());
    }

    fn get(&mut self, digest: Digest) -> Option<Vec<u8>> {
        self.0.get(&digest).cloned()
    }
}

/// Each piece is a count, that many distances back to the pieces that it refers to, and its own fields. The last is the state.
fn read(pieces: &[u8]) -> Option<()> {
    const SEPARATOR: u8 = 0xfe;
    let (mut shelf, mut digests) = (Shelf::default(), Vec::<Digest>::new());
    for piece in pieces.split(|&byte| byte == SEPARATOR) {
        let (&count, rest) = piece.split_first()?;
        let (distances, own) = rest.split_at_checked(count.into())?;
        let mut blob = u32::from(count).to_le_bytes().to_vec();
        for &distance in distances {
            blob.extend(digests.iter().nth_back(distance.into())?.0);
        }
        blob.extend(own);
        digests.push(Digest::of(&blob));
        shelf.put(Digest::of(&blob), &blob);
    }
    let (options, coverage) = (Options::default(), Coverage::new(&CODE));
    let config = Config { disabled: Vec::new(), seed: 0, smt_solvers: Vec::new(), smt_memory: 0, should_stop: None };
    let mut executor = Executor::new(&CODE, &options, &coverage, config);
    executor.restore(*digests.last()?, &mut Memo::default(), &mut shelf).ok().map(drop)
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CODE), |bytes: &[u8]| read(bytes).unwrap_or(()));
