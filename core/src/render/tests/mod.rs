mod flows;
mod objects;
mod pods;
mod reading;
