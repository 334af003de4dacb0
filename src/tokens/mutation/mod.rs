//! Pure functions that describe or build invalid tokens. They send no request and change no state.
pub mod audience;
pub mod claims;
pub mod edit;
pub mod signature;
