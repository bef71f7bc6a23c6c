// ONNX Runtime for Node.js as a worker: see worker.py.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

// By ONNX's names: the package's name, and the array that holds such elements.
const types = {
  BOOL: ["bool", Uint8Array], INT8: ["int8", Int8Array], UINT8: ["uint8", Uint8Array], INT16: ["int16", Int16Array],
  UINT16: ["uint16", Uint16Array], INT32: ["int32", Int32Array], UINT32: ["uint32", Uint32Array],
  INT64: ["int64", BigInt64Array], UINT64: ["uint64", BigUint64Array], FLOAT16: ["float16", Uint16Array],
  FLOAT: ["float32", Float32Array], DOUBLE: ["float64", Float64Array],
};

function supported(type) {
  if (!(type in types)) {
    throw new Error("a tensor's type is not supported in JavaScript");
  }
  return type;
}

const answer = (value) => console.log(JSON.stringify(value));

async function run(ort, settings, { folder, inputs, outputs }) {
  // The package ends the process on an output of 4-bit numbers.
  Object.values(outputs).filter((type) => type !== "UNDEFINED").forEach(supported);
  const feeds = Object.entries(inputs).map(([name, { file, type, dims }]) => {
    const bytes = new Uint8Array(fs.readFileSync(path.join(folder, file)));
    const [ownName, ArrayType] = types[supported(type)];
    return [name, new ort.Tensor(ownName, new ArrayType(bytes.buffer), dims)];
  });
  const session = await ort.InferenceSession.create(path.join(folder, "model.onnx"), {
    executionProviders: [settings.provider],
    logSeverityLevel: 4,
    extra: { session: { disable_cpu_ep_fallback: settings.fallBack ? "0" : "1", intra_op: { allow_spinning: "0" } } },
  });
  try {
    const results = Object.entries(await session.run(Object.fromEntries(feeds)));
    return Object.fromEntries(results.map(([name, { data, type, dims }], index) => {
      fs.writeFileSync(path.join(folder, `out${index}`), data);
      const onnxName = supported(Object.keys(types).find((key) => types[key][0] === type));
      return [name, { file: `out${index}`, type: onnxName, dims }];
    }));
  } finally {
    await session.release();
  }
}

async function serve() {
  const ort = require(require.resolve("onnxruntime-node", { paths: [process.cwd()] }));
  const settings = JSON.parse(process.argv[2]);
  ort.env.logLevel = "fatal";
  answer({ description: `ONNX Runtime ${ort.env.versions.node} for Node.js, ${settings.provider.name}` });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    answer(await run(ort, settings, JSON.parse(line)).then((outputs) => ({ outputs }), (e) => ({ error: e.message })));
  }
}

serve().catch((e) => answer({ error: e.message.split("\n")[0] }));
