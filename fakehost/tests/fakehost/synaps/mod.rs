//! synaps
