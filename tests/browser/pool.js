// A Stratum pool on loopback that gives one job and accepts every share.

import { once } from "node:events";
import net from "node:net";
import readline from "node:readline";

const JOB = ["1", "01020304".repeat(8), "00", "", [], "20000000", "1a010ccd", "52c7b81a", true];

export class Pool {
  /** The user and password of each login. */
  logins = [];
  /** With one, every login is refused in these words. */
  refusal = null;
  #sockets = new Set();
  #server = net.createServer((socket) => this.#serve(socket));

  static async start(t) {
    const pool = new Pool();
    await once(pool.#server.listen(0, "127.0.0.1"), "listening");
    pool.address = `127.0.0.1:${pool.#server.address().port}`;
    t.after(() => pool.close());
    return pool;
  }

  close() {
    this.#server.close();
    this.#sockets.forEach((socket) => socket.destroy());
  }

  tell(method, params) {
    this.#sockets.forEach((socket) => socket.write(`${JSON.stringify({ id: null, method, params })}\n`));
  }

  #serve(socket) {
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket));
    const lines = readline.createInterface({ input: socket });
    // A miner that is killed resets its connection.
    for (const source of [socket, lines]) source.on("error", () => {});
    lines.on("line", (line) => {
      const { id, method, params } = JSON.parse(line);
      const reply = (result, error = null) => socket.write(`${JSON.stringify({ id, result, error })}\n`);
      if (method !== "mining.authorize") return reply(method === "mining.subscribe" ? [[], "aa", 4] : true);
      this.logins.push(params);
      if (this.refusal) return reply(false, [24, this.refusal, null]);
      reply(true);
      this.tell("mining.set_difficulty", [0.02]);
      this.tell("mining.notify", JOB);
    });
  }
}
