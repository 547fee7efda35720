const PATIENCE_MS = 60_000;

export async function ask(path, signal) {
  const timeout = AbortSignal.timeout(PATIENCE_MS);
  const reply = await fetch(path, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.message);
  return body;
}
