// Sends the HTTP connections of a Node process through the proxy in HTTPS_PROXY.
// Node 20 ignores that variable, and later versions ignore it for an agent that the program creates.
"use strict";

const http = require("node:http");
const https = require("node:https");
const tls = require("node:tls");

const bypassedHosts = (process.env.NO_PROXY ?? "").toLowerCase().split(",").filter(Boolean);

function isBypassed(host, port) {
  const name = host.toLowerCase().replace(/^\[|\]$/g, "");
  const matchesEntry = (entry) => {
    const domain = entry.replace(/^\*?\./, "");
    return entry === "*" || [name, `${name}:${port}`].some((text) => `.${text}`.endsWith(`.${domain}`));
  };
  return /^127\.[\d.]+$/.test(name) || bypassedHosts.some(matchesEntry);
}

/** Calls `callback(error, socket)` with a tunnel to `host` and `port`. */
function openTunnel(proxy, host, port, callback) {
  const authority = /^[^[].*:|^:/.test(host) ? `[${host}]:${port}` : `${host}:${port}`;
  const options = { method: "CONNECT", path: authority, headers: { host: authority }, agent: false };
  http
    .request({ host: proxy.hostname, port: proxy.port, ...options })
    .once("connect", (response, socket) => {
      if (response.statusCode === 200) return callback(null, socket);
      socket.destroy();
      callback(new Error(`the proxy responded to CONNECT ${authority} with ${response.statusCode}`));
    })
    .once("error", callback)
    .end();
}

function patchAgent(proxy, Agent, isSecure) {
  const createDirectConnection = Agent.prototype.createConnection;
  Agent.prototype.createConnection = function createConnection(...parameters) {
    const [options, callback] = parameters;
    const host = options.host ?? "localhost";
    const isDirect = this.options?.proxyEnv || options.socketPath || options.socket || isBypassed(host, options.port);
    if (isDirect || typeof callback !== "function") return createDirectConnection.apply(this, parameters);
    openTunnel(proxy, host, options.port, (error, socket) => {
      if (error || !isSecure) return callback(error, socket);
      callback(null, createDirectConnection.call(this, { ...options, socket }));
    });
  };
}

function patchFetch(proxy) {
  const dispatcherKey = Symbol.for("undici.globalDispatcher.1");
  // Creating a Headers object loads the bundled undici, which sets its global dispatcher.
  new Headers();
  const directDispatcher = globalThis[dispatcherKey];
  const connect = ({ hostname, port, protocol, servername }, callback) => {
    const isSecure = protocol === "https:";
    openTunnel(proxy, hostname, port || (isSecure ? 443 : 80), (error, socket) => {
      if (error || !isSecure) return callback(error, socket);
      const name = servername ?? (/^[\d.]+$|:/.test(hostname) ? undefined : hostname);
      const secureSocket = tls.connect({ socket, host: hostname, servername: name });
      secureSocket.once("error", callback).once("secureConnect", () => {
        callback(null, secureSocket.off("error", callback));
      });
    });
  };
  const proxyDispatcher = new directDispatcher.constructor({ connect });
  const dispatchDirectly = directDispatcher.dispatch.bind(directDispatcher);
  directDispatcher.dispatch = (options, handler) => {
    const { hostname, port } = new URL(options.origin);
    return isBypassed(hostname, port) ? dispatchDirectly(options, handler) : proxyDispatcher.dispatch(options, handler);
  };
}

if (process.env.HTTPS_PROXY?.startsWith("http://")) {
  const proxy = new URL(process.env.HTTPS_PROXY);
  patchAgent(proxy, http.Agent, false);
  patchAgent(proxy, https.Agent, true);
  const [major, minor] = process.versions.node.split(".").map(Number);
  const hasProxySupport = major >= 24 || (major === 22 && minor >= 21);
  if (!hasProxySupport && "fetch" in globalThis) patchFetch(proxy);
}
