mod consumer;
mod ordering;
mod replay;
mod shadow;
mod tools;
