//! Adds texts and places to a module, each once.

use crate::{Module, Place, PlaceId, TextId};
use rustc_hash::FxHashMap;

/// It serves one module, which starts out as the default one.
#[derive(Default)]
pub struct Interner {
    texts: FxHashMap<String, TextId>,
    places: FxHashMap<Place, PlaceId>,
}

impl Interner {
    pub fn text(&mut self, module: &mut Module, text: &str) -> TextId {
        if let Some(known) = self.texts.get(text).copied().or(text.is_empty().then(TextId::default)) {
            return known;
        }
        let id = TextId(module.texts.len() as u32);
        module.texts.push(text.into());
        self.texts.insert(text.into(), id);
        id
    }

    pub fn place(&mut self, module: &mut Module, place: Place) -> PlaceId {
        if place == Place::default() {
            return PlaceId::default();
        }
        *self.places.entry(place).or_insert_with(|| {
            module.places.push(place);
            PlaceId(module.places.len() as u32 - 1)
        })
    }
}
