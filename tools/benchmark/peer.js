// The proxy that one would write in Node: node peer.js PORT UPSTREAM_PORT CHARSET
const net = require("node:net");
const iconv = require("iconv-lite");

const [port, upstreamPort, charset] = process.argv.slice(2);

function relay(source, target, decoder, encoder) {
  source.on("data", (data) => {
    if (!target.write(encoder(decoder.write(data)))) source.pause();
  });
  target.on("drain", () => source.resume());
  source.on("end", () => target.end(encoder(decoder.end() || "")));
  source.on("error", () => target.destroy());
}

const options = { allowHalfOpen: true, noDelay: true };
net
  .createServer(options, (client) => {
    const upstream = net.connect({ ...options, port: Number(upstreamPort), host: "127.0.0.1" });
    const encoder = iconv.getEncoder(charset);
    relay(client, upstream, iconv.getDecoder(charset), (text) => text);
    relay(upstream, client, iconv.getDecoder("utf-8"), (text) => encoder.write(text));
  })
  .listen({ port: Number(port), host: "127.0.0.1", backlog: 4096 });
