// A worker that finds a nonce for which SHA-256 of `challenge:nonce` starts with enough zero bits.
// It posts `{ tries }` as it goes, and `{ nonce }` at the end.
//
// It has a SHA-256 of its own: crypto.subtle exists only over HTTPS, and is slow for small inputs.

const PRIMES = [];
for (let number = 2; PRIMES.length < 64; number++) {
  if (PRIMES.every(prime => number % prime)) PRIMES.push(number);
}
// FIPS 180-4 takes its constants from the fractions of these roots.
const fraction = root => (root % 1) * 2 ** 32;
const INITIAL = Int32Array.from(PRIMES.slice(0, 8), prime => fraction(Math.sqrt(prime)));
const ROUND = Int32Array.from(PRIMES, prime => fraction(Math.cbrt(prime)));

const TRIES_PER_REPORT = 2 ** 16;

const schedule = new Int32Array(64);
const turn = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** Mixes the 64 bytes at `offset` into `state`. */
function absorb(state, bytes, offset) {
  for (let step = 0; step < 16; step++) schedule[step] = bytes.getInt32(offset + step * 4);
  for (let step = 16; step < 64; step++) {
    const [far, near] = [schedule[step - 15], schedule[step - 2]];
    const low = turn(far, 7) ^ turn(far, 18) ^ (far >>> 3);
    const high = turn(near, 17) ^ turn(near, 19) ^ (near >>> 10);
    schedule[step] = schedule[step - 16] + low + schedule[step - 7] + high;
  }
  let a = state[0], b = state[1], c = state[2], d = state[3];
  let e = state[4], f = state[5], g = state[6], h = state[7];
  for (let step = 0; step < 64; step++) {
    const choice = (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g));
    const first = (h + choice + ROUND[step] + schedule[step]) | 0;
    const second = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g; g = f; f = e; e = (d + first) | 0;
    d = c; c = b; b = a; a = (first + second) | 0;
  }
  state[0] += a; state[1] += b; state[2] += c; state[3] += d;
  state[4] += e; state[5] += f; state[6] += g; state[7] += h;
}

function leadingZeros(state) {
  let word = 0;
  while (word < 8 && state[word] === 0) word++;
  return word * 32 + (word < 8 ? Math.clz32(state[word]) : 0);
}

function solve(challenge, difficulty) {
  // Every nonce from here has 15 digits, so the padding is the same for all.
  const FIRST = 10 ** 14;
  const text = new TextEncoder().encode(`${challenge}:${FIRST}`);
  const message = new Uint8Array(Math.ceil((text.length + 9) / 64) * 64);
  const bytes = new DataView(message.buffer);
  message.set([...text, 0x80]);
  bytes.setUint32(message.length - 4, text.length * 8);

  const [common, state] = [INITIAL.slice(), INITIAL.slice()];
  let fixed = 0;
  for (; fixed + 64 <= text.length - 15; fixed += 64) absorb(common, bytes, fixed);
  for (let nonce = FIRST, untilReport = TRIES_PER_REPORT; ; nonce++) {
    state.set(common);
    for (let offset = fixed; offset < message.length; offset += 64) absorb(state, bytes, offset);
    if (leadingZeros(state) >= difficulty) return nonce;
    if (--untilReport === 0) {
      untilReport = TRIES_PER_REPORT;
      postMessage({ tries: nonce - FIRST + 1 });
    }
    for (let digit = text.length - 1; ++message[digit] > 0x39; digit--) message[digit] = 0x30;
  }
}

onmessage = ({ data }) => postMessage({ nonce: solve(data.challenge, data.difficulty) });
