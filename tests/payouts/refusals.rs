//! What providers really refuse, and how.
