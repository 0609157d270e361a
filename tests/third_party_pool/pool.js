// Runs the foundation-stratum pool on 127.0.0.1, in front of a regtest litecoind of its own.
//
// Usage: node pool.js DATA_FOLDER DIFFICULTY
// It prints one JSON object a line: {"port"} once, and then {"user", "verdict", "error"} for each
// share. It stops, with the node, when its standard input closes.

const { execFileSync, spawn } = require('child_process');
const crypto = require('crypto');
const { once } = require('events');
const fs = require('fs');
const Module = require('module');
const net = require('net');

const [folder, difficulty] = process.argv.slice(2);
const LOOPBACK = '127.0.0.1';
const print = (value) => console.log(JSON.stringify(value));

// The pool's two native modules are replaced with what Node has built in.
const sha256 = (data) => crypto.createHash('sha256').update(data).digest();
const big = (value) => ({ value, ge: (other) => value >= other.value, toNumber: () => Number(value) });
const substitutes = {
  'foundation-multi-hashing': {
    scrypt: (data, N, r) => crypto.scryptSync(data, data, 32, { N, r, p: 1 }),
    sha256d: (data) => sha256(sha256(data)),
  },
  bignum: Object.assign((hex) => big(BigInt(`0x${hex}`)), {
    fromBuffer: (bytes, { endian } = {}) => {
      const ordered = endian === 'little' ? Buffer.from(bytes).reverse() : bytes;
      return big(BigInt(`0x${ordered.toString('hex')}`));
    },
  }),
};
const load = Module._load;
Module._load = (name, ...rest) => substitutes[name] ?? load(name, ...rest);

// The pool would listen on every interface.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ready) {
  return listen.call(this, port, LOOPBACK, ready);
};

async function listener() {
  const server = net.createServer((socket) => socket.on('error', () => {})).listen(0);
  await once(server, 'listening');
  return server;
}

async function freePort() {
  const server = await listener();
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function startNode() {
  const port = await freePort();
  const shared = ['-regtest', `-datadir=${folder}`, `-rpcport=${port}`];
  const alone = ['-connect=0', '-dnsseed=0', '-listen=0', '-discover=0', '-peertimeout=999999'];
  const rpc = ['-server', `-rpcbind=${LOOPBACK}`, `-rpcallowip=${LOOPBACK}`, '-fallbackfee=0.001'];
  const node = spawn('litecoind', [...shared, ...alone, ...rpc], { stdio: 'ignore' });
  process.on('exit', () => node.kill('SIGKILL'));
  const call = (...words) => execFileSync('litecoin-cli', [...shared, '-rpcwait', ...words]).toString().trim();

  // A node gives no template without a peer, so it gets one that never speaks.
  call('addnode', `${LOOPBACK}:${(await listener()).address().port}`, 'onetry');
  call('createwallet', 'pool');
  const address = call('getnewaddress', '', 'legacy');
  // The first MWEB block is the next one, and it needs a peg-in. That also gives it a merkle branch.
  call('generatetoaddress', '431', address);
  call('sendtoaddress', call('getnewaddress', '', 'mweb'), '1');

  const [username, password] = fs.readFileSync(`${folder}/regtest/.cookie`, 'utf8').split(':');
  return { address, daemon: { host: LOOPBACK, port, username, password } };
}

async function main() {
  process.stdin.on('close', () => process.exit()).resume();
  const { address, daemon } = await startNode();
  const port = await freePort();
  const fixed = Number(difficulty);
  const config = {
    name: 'regtest',
    coins: ['Litecoin'],
    banning: { time: 600, invalidPercent: 100, checkThreshold: 1e9, purgeInterval: 300 },
    ports: [{
      port,
      enabled: true,
      difficulty: { initial: fixed, minimum: fixed, maximum: fixed, targetTime: 15, retargetTime: 1e6, variance: 0.3 },
    }],
    settings: { blockRefreshInterval: 0, connectionTimeout: 600, jobRebroadcastTimeout: 2 },
    primary: {
      address,
      daemons: [daemon],
      recipients: [],
      coin: {
        name: 'Litecoin',
        version: 1,
        segwit: true,
        mweb: true,
        rewards: { type: '', addresses: [] },
        algorithms: { mining: 'scrypt', block: 'sha256d', coinbase: 'sha256d' },
        mainnet: {},
        testnet: {},
      },
    },
  };
  const authorize = (ip, localPort, user, auxiliary, password, answer) => {
    answer({ error: null, authorized: password === 'x', disconnect: false });
  };
  const pool = require('foundation-stratum').create(config, {}, authorize, () => {});

  // The pool takes any hash that meets the block target, and in regtest every second one does. With
  // a target that none meets, it judges each share by the share difficulty.
  const setupJobManager = pool.setupJobManager;
  pool.setupJobManager = () => {
    setupJobManager();
    for (const name of ['processTemplate', 'updateCurrentJob']) {
      const original = pool.manager[name];
      pool.manager[name] = (template, ...rest) => original({ ...template, target: '1'.padStart(64, '0') }, ...rest);
    }
  };
  pool.on('log', (severity, text) => severity === 'error' && console.error(text));
  pool.on('share', (share, verdict) => print({ user: share.addrPrimary, verdict, error: share.error }));
  pool.on('started', () => print({ port }));
  pool.setupPool();
}

main();
