//! Queries with known answers, which an SMT solver must get right before its `unsat` is believed.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use unmaze_term::smtlib::Formula;

/// Each says something true of the byte `v0` when it is 0x80, at an edge where solvers have differed.
const BIT_VECTOR_FACTS: &str = "(= (bvudiv v0 #x00) #xff) (= (bvurem v0 #x00) v0) (= (bvsdiv v0 #xff) v0) \
    (= (bvsdiv v0 #x00) #x01) (= (bvsrem v0 #x03) #xfe) (= (bvshl #x01 v0) #x00) (= (bvashr v0 v0) #xff) \
    (bvslt v0 #x00) (= ((_ sign_extend 8) v0) #xff80) (= (bvmul v0 #x03) v0)";
const FLOAT_FACTS: &str = "(fp.eq ((_ to_fp 8 24) (concat v0 #x000000)) ((_ to_fp 8 24) #x00000000)) \
    (fp.isNaN (fp.sqrt RNE ((_ to_fp 8 24) RNE (bvor #x80 #x00)))) \
    (fp.lt ((_ to_fp 8 24) (concat v0 #x000001)) ((_ to_fp 8 24) #x00000000))";

/// The formulas, each with whether it can be satisfied.
pub fn cases(uses_floats: bool) -> [(Formula, bool); 2] {
    let facts = if uses_floats { FLOAT_FACTS } else { BIT_VECTOR_FACTS };
    [(format!("(and {facts})"), true), (format!("(not (and {facts}))"), false)].map(|(claim, satisfiable)| {
        let text = format!("(declare-fun v0 () (_ BitVec 8))\n(assert (= v0 #x80))\n(assert {claim})\n");
        (Formula { text, uses_floats, ..Formula::default() }, satisfiable)
    })
}

/// A program, and whether it was tried on floats.
pub type Examinee = (PathBuf, bool);

/// Shared by all workers, so that each program is tried once.
static RESULTS: Mutex<Vec<(Examinee, bool)>> = Mutex::new(Vec::new());

pub fn result(examinee: &Examinee) -> Option<bool> {
    let results = RESULTS.lock().unwrap_or_else(PoisonError::into_inner);
    results.iter().find(|(known, _)| known == examinee).map(|&(_, passed)| passed)
}

pub fn record(examinee: Examinee, passed: bool) {
    RESULTS.lock().unwrap_or_else(PoisonError::into_inner).push((examinee, passed));
}
