// The stages of a cached row's life.

export interface ExpirySettings {
  ttl: number;
  jitter: number;
  refreshAhead: number;
  staleWhileRevalidate: number;
  staleIfError: number;
  negativeTtl: number;
}

/** Rows that are preloaded together expire over this share of the TTL. */
const WARM_JITTER = 0.5;

/** Whole milliseconds from now. Those of a row read from Redis may have passed. */
export interface Lifetime {
  /** Until a read starts a refresh. */
  refreshIn: number;
  expiresIn: number;
}

/** Jitter only shortens, so that `ttl` stays an upper bound. */
function jittered(ttl: number, jitter: number): number {
  return Math.max(1, Math.round(ttl * (1 - jitter * Math.random())));
}

export function rowLifetime({ ttl, jitter, refreshAhead }: ExpirySettings, warming: boolean): Lifetime {
  const expiresIn = jittered(ttl, warming ? Math.max(jitter, WARM_JITTER) : jitter);
  return { refreshIn: Math.ceil(expiresIn * (1 - refreshAhead)), expiresIn };
}

export function negativeLifetime({ negativeTtl, jitter }: ExpirySettings): number {
  return jittered(negativeTtl, jitter);
}

/** How long past its expiry a row is of any use. */
export function graceOf({ staleWhileRevalidate, staleIfError }: ExpirySettings): number {
  return Math.max(staleWhileRevalidate, staleIfError);
}
