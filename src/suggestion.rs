//! What a user may have meant by a name that is not known.

/// The end of a sentence about an unknown name: the nearest known one, or else all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    // Only the first 64 characters count, so that a very long name cannot make this slow.
    let folded = |text: &str| format!("{text:.64}").to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&folded(name), &folded(other));
    match known.iter().min_by_key(|other| distance(other)) {
        Some(nearest) if distance(nearest) <= name.len() / 3 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of `{}`", known.join("`, `")),
        None => "there are none".into(),
    }
}
