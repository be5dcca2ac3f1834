mod consumer;
mod ordering;
mod shadow;
mod tools;
