//! A sparse array whose copies share all that neither has changed.

use std::rc::Rc;

const BITS: u32 = 4;
const FAN_OUT: usize = 1 << BITS;

/// With this height a tree holds any index that is used.
pub const MAX_HEIGHT: u32 = 15;

pub type Children<T> = [Node<T>; FAN_OUT];

#[derive(Clone, Default)]
pub enum Node<T> {
    #[default]
    Empty,
    Leaf(Rc<T>),
    Branch(Rc<Children<T>>),
}

#[derive(Clone)]
pub struct Tree<T> {
    pub root: Node<T>,
    pub height: u32,
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self { root: Node::Empty, height: 0 }
    }
}

fn no_children<T>() -> Children<T> {
    std::array::from_fn(|_| Node::Empty)
}

impl<T: Clone> Tree<T> {
    #[inline]
    pub fn get(&self, index: u64) -> Option<&Rc<T>> {
        let (mut node, mut shift) = (&self.root, self.height * BITS);
        if index >> shift != 0 {
            return None;
        }
        loop {
            match node {
                Node::Leaf(item) => return Some(item),
                Node::Branch(children) => {
                    shift = shift.checked_sub(BITS)?;
                    node = &children[(index >> shift) as usize % FAN_OUT];
                }
                Node::Empty => return None,
            }
        }
    }

    /// The item at `index`, which `new` makes if there is none.
    #[inline]
    pub fn get_mut(&mut self, index: u64, new: impl FnOnce() -> T) -> &mut T {
        let node = self.node_mut(index);
        if !matches!(node, Node::Leaf(_)) {
            *node = Node::Leaf(Rc::new(new()));
        }
        let Node::Leaf(item) = node else { unreachable!("it was just made one") };
        Rc::make_mut(item)
    }

    pub fn set(&mut self, index: u64, item: Rc<T>) {
        *self.node_mut(index) = Node::Leaf(item);
    }

    #[inline]
    fn node_mut(&mut self, index: u64) -> &mut Node<T> {
        while index >> (self.height * BITS) != 0 {
            self.grow();
        }
        let mut node = &mut self.root;
        for level in (0..self.height).rev() {
            if !matches!(node, Node::Branch(_)) {
                *node = Node::Branch(Rc::new(no_children()));
            }
            let Node::Branch(children) = node else { unreachable!("it was just made one") };
            node = &mut Rc::make_mut(children)[(index >> (level * BITS)) as usize % FAN_OUT];
        }
        node
    }

    #[cold]
    fn grow(&mut self) {
        if !matches!(self.root, Node::Empty) {
            let mut children = no_children();
            children[0] = std::mem::take(&mut self.root);
            self.root = Node::Branch(Rc::new(children));
        }
        self.height += 1;
    }

    /// The indices that hold an item, in ascending order.
    pub fn indices(&self) -> Vec<u64> {
        self.differences(&Self::default())
    }

    /// The indices at which the two do not share their item, in ascending order.
    pub fn differences(&self, other: &Self) -> Vec<u64> {
        let (mut a, mut b, mut found) = (self.clone(), other.clone(), Vec::new());
        while a.height != b.height {
            if a.height < b.height { a.grow() } else { b.grow() }
        }
        a.root.compare(&b.root, 0, &mut found);
        found
    }
}

impl<T> Node<T> {
    fn compare(&self, other: &Self, index: u64, found: &mut Vec<u64>) {
        match (self, other) {
            (Self::Empty, Self::Empty) => {}
            (Self::Leaf(a), Self::Leaf(b)) if Rc::ptr_eq(a, b) => {}
            (Self::Branch(a), Self::Branch(b)) if Rc::ptr_eq(a, b) => {}
            (Self::Leaf(_), _) | (_, Self::Leaf(_)) => found.push(index),
            _ => {
                let empty = Self::Empty;
                for digit in 0..FAN_OUT {
                    let [a, b] = [self, other].map(|node| match node {
                        Self::Branch(children) => &children[digit],
                        _ => &empty,
                    });
                    a.compare(b, index << BITS | digit as u64, found);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::collections::BTreeMap;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_copy_keeps_its_items_and_tells_what_changed(
            first in prop::collection::btree_map(prop_oneof![0..40u64, 0..1u64 << 57], any::<u8>(), 0..20),
            later in prop::collection::btree_map(prop_oneof![0..40u64, 0..1u64 << 57], any::<u8>(), 0..20),
        ) {
            let write = |tree: &mut Tree<u8>, items: &BTreeMap<u64, u8>| {
                items.iter().for_each(|(&index, &item)| *tree.get_mut(index, || 0) = item);
            };
            let read = |tree: &Tree<u8>| -> BTreeMap<_, _> {
                tree.indices().into_iter().map(|index| (index, **tree.get(index).unwrap())).collect()
            };
            let mut tree = Tree::default();
            write(&mut tree, &first);
            let copy = tree.clone();
            write(&mut tree, &later);
            prop_assert_eq!(&read(&copy), &first);
            prop_assert_eq!(tree.differences(&copy), later.keys().copied().collect::<Vec<_>>());
            prop_assert_eq!(read(&tree), first.into_iter().chain(later).collect());
        }
    }
}
