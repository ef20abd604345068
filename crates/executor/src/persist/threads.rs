//! A state's threads are saved as their search alone. A replay brings back the rest.

use super::{Damaged, Loaded, Reader, Writer, fields::Field};
use crate::threads::{Threads, search::Search};
use serde::{Serialize, de::DeserializeOwned};
use unmaze_schedules::{Alternative, EventId, Graph, Model, Step};

fn write_encoded(item: &impl Serialize, writer: &mut Writer) {
    writer.bytes(&postcard::to_allocvec(item).expect("all its fields can be encoded"));
}

fn read_encoded<T: DeserializeOwned>(reader: &mut Reader) -> Loaded<T> {
    postcard::from_bytes(&reader.bytes()?).map_err(|_| Damaged)
}

macro_rules! encoded {
    ($($name:ty),*) => {$(
        impl Field for $name {
            fn write(&self, writer: &mut Writer) {
                write_encoded(self, writer);
            }

            fn read(reader: &mut Reader) -> Loaded<Self> {
                read_encoded(reader)
            }
        }
    )*};
}

encoded!(Alternative, EventId);

impl Field for Graph {
    fn write(&self, writer: &mut Writer) {
        write_encoded(&(self.model(), self.steps().collect::<Vec<_>>()), writer);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        let (model, steps): (Model, Vec<Step>) = read_encoded(reader)?;
        Self::of_stored_steps(model, steps).ok_or(Damaged)
    }
}

impl Field for Box<Threads> {
    fn write(&self, writer: &mut Writer) {
        Search { replay: Some(self.way_back()), ..self.search.clone() }.write(writer);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        Ok(Self::new(Threads { machine: Default::default(), search: Search::read(reader)? }))
    }
}
