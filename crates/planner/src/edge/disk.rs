//! The folder `plans` as the ledger's disk.

use crate::ledger::Disk;
use std::path::PathBuf;
use unmaze_store::{PlanFolder, StoreError};

impl Disk for PlanFolder {
    fn folder(&self) -> PathBuf {
        self.root().into()
    }

    fn read(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>, StoreError> {
        PlanFolder::read(self, name, limit)
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        PlanFolder::write(self, name, bytes)
    }

    fn remove(&mut self, name: &str) {
        _ = std::fs::remove_file(self.root().join(name));
    }
}
