//! The strongly connected components of a graph, by Tarjan's method with no recursion.

use std::collections::HashMap;

/// The components that `root` reaches, each before any that leads to it. The node by which the
/// search entered a component is its first.
pub fn components(root: usize, successors: impl Fn(usize) -> Vec<usize>) -> Vec<Vec<usize>> {
    const CLOSED: usize = usize::MAX;
    struct Visit {
        /// The node's place in `open`.
        place: usize,
        /// The lowest such place that it reaches.
        low: usize,
        rest: std::vec::IntoIter<usize>,
    }
    let (mut found, mut open, mut places) = (Vec::new(), vec![root], HashMap::from([(root, 0)]));
    let mut path = vec![Visit { place: 0, low: 0, rest: successors(root).into_iter() }];
    while let Some(visit) = path.last_mut() {
        match visit.rest.next().map(|next| (next, places.get(&next))) {
            Some((_, Some(&place))) => visit.low = visit.low.min(place),
            Some((next, None)) => {
                let place = open.len();
                open.push(next);
                places.insert(next, place);
                path.push(Visit { place, low: place, rest: successors(next).into_iter() });
            }
            None => {
                let (place, low) = (visit.place, visit.low);
                path.pop();
                if low == place {
                    let component = open.split_off(place);
                    places.extend(component.iter().map(|node| (*node, CLOSED)));
                    found.push(component);
                } else if let Some(parent) = path.last_mut() {
                    parent.low = parent.low.min(low);
                }
            }
        }
    }
    found
}
