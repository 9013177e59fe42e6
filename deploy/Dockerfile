# From the top of the tree: docker build -f deploy/Dockerfile -t actstore .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        cmake dpkg-dev file gcc libc6-dev libcurl4-openssl-dev libevent-dev librdkafka-dev \
        libexpat1-dev libsqlite3-dev libssl-dev ninja-build pkg-config zlib1g-dev
WORKDIR /source
COPY CMakeLists.txt LICENSE ./
COPY deploy/systemd deploy/systemd
COPY docs/reference/actstore.1 docs/reference/
COPY include include
COPY src src
RUN cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DACTSTORE_KAFKA=ON \
        -DACTSTORE_BUILD_EXAMPLES=OFF -DACTSTORE_BUILD_SIMULATOR=OFF -DACTSTORE_BUILD_TESTS=OFF \
    && cmake --build build --target package

FROM ${BASE}
COPY --from=build /source/build/actstore_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates librdkafka1 /tmp/actstore_*.deb \
    && rm -rf /tmp/actstore_*.deb /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 0750 /var/cache/actstore /var/lib/actstore
USER 65532:65532
WORKDIR /var/lib/actstore
ENV ACTSTORE_LOG_FORMAT=json
ENTRYPOINT ["actstore"]
CMD ["--help"]
