// Starts @vercel/cosmosdb-server on a free loopback port, and prints its address.
import { createHttpServer } from "@vercel/cosmosdb-server";

const server = createHttpServer().listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}/`);
});

// The header is meant for queries, but without it this server answers 500 for a missing document.
server.prependListener("request", (request) => {
  request.headers["x-ms-documentdb-query-enablecrosspartition"] = "true";
});
