FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package pruefstand

FROM node:22-bookworm-slim
# Debian drops old versions from its archive, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git libfaketime python3 python3-venv \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/pruefstand /usr/local/bin/
USER 1000
ENV HOME=/home/node
WORKDIR /project
ENTRYPOINT ["pruefstand"]
