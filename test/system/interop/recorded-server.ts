// RedisBloom has no package to install, so this loopback server gives real clients its recorded replies.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { freePort, HOST } from "../support/index.ts";

/** Raw RESP as Latin-1, for a command whose words are Latin-1 too. */
export type Responder = (words: string[], protocol: "resp2" | "resp3") => string;

export const bulk = (text: string) => `$${text.length}\r\n${text}\r\n`;

/** The first whole command in the input, and its length. */
function parse(input: string): [string[], number] | undefined {
  const words = [];
  let at = 0;
  const number = () => {
    const end = input.indexOf("\r\n", at);
    const value = end < 0 ? Number.NaN : Number(input.slice(at + 1, end));
    at = end + 2;
    return value;
  };
  for (let left = number(); left !== 0; left--) {
    const length = number();
    if (Number.isNaN(left) || !(at + length + 2 <= input.length)) return undefined;
    words.push(input.slice(at, at + length));
    at += length + 2;
  }
  return [words, at];
}

function serve(socket: Socket, respond: Responder) {
  let protocol = "resp2";
  let input = "";
  const reply = (words: string[]) => {
    const name = words[0].toUpperCase();
    if (name === "HELLO") {
      protocol = "resp3";
      return `%1\r\n${bulk("proto")}:3\r\n`;
    }
    if (name === "INFO") return bulk("loading:0\r\n");
    return name === "CLIENT" ? "+OK\r\n" : respond(words, protocol);
  };
  socket.setEncoding("latin1").on("error", () => {});
  socket.on("data", (data) => {
    input += data;
    for (let command = parse(input); command; command = parse(input)) {
      input = input.slice(command[1]);
      socket.write(reply(command[0]), "latin1");
    }
  });
}

export async function startRecorded(respond: Responder) {
  const port = await freePort();
  const server = createServer({ noDelay: true }, (socket) => serve(socket, respond));
  await once(server.listen(port, HOST), "listening");
  onTestFinished(() => void server.close());
  return { kind: "standalone", port } as const;
}
