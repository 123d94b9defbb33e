# docker build -t palisade .
# docker run -i --rm --network none --user "$(id -u):$(id -g)" -v "$PWD:/project" palisade --allow-edit /project
FROM rust:1.100-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY policies policies
COPY schema schema
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /source/target/release/palisade /usr/local/bin/palisade
WORKDIR /project
USER 65534:65534
ENTRYPOINT ["palisade"]
