//! Names that are nearly right.

/// The one of `real` that `name` misses by its letter case, its separators or one edit.
pub(crate) fn meant<'a>(name: &str, real: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let distance = |real| strsim::osa_distance(&letters(name), &letters(real));
    let nearest = real.into_iter().min_by_key(|real| distance(real))?;
    (nearest != name && distance(nearest) <= 1).then_some(nearest)
}
