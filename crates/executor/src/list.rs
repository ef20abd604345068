//! A stack whose copies share their older items.

use std::rc::Rc;

pub struct Link<T> {
    pub item: T,
    pub older: List<T>,
    length: usize,
}

pub struct List<T>(pub Option<Rc<Link<T>>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// One link at a time, since a long list would overflow the stack.
impl<T> Drop for List<T> {
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut link) = next.and_then(Rc::into_inner) {
            next = link.older.0.take();
        }
    }
}

impl<T> List<T> {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push(&mut self, item: T) {
        let length = self.len() + 1;
        self.0 = Some(Rc::new(Link { item, older: Self(self.0.take()), length }));
    }

    /// From the newest.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.as_deref(), |link| link.older.0.as_deref()).map(|link| &link.item)
    }

    /// The items after the first `skipped`, from the oldest.
    pub fn since(&self, skipped: usize) -> Vec<&T> {
        let mut items: Vec<&T> = self.iter().take(self.len().saturating_sub(skipped)).collect();
        items.reverse();
        items
    }

    /// Whether the two are copies of one list.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

impl<T: Clone> List<T> {
    pub fn pop(&mut self) -> Option<T> {
        let (item, older) = match Rc::try_unwrap(self.0.take()?) {
            Ok(link) => (link.item, link.older),
            Err(link) => (link.item.clone(), link.older.clone()),
        };
        *self = older;
        Some(item)
    }
}
