// The part of net-snmp that the poller uses. The package has no types of its own.
declare module "net-snmp" {
  export interface Varbind {
    oid: string;
    /** A Counter64 is its big-endian bytes. */
    value: number | string | Buffer | null;
  }

  export interface Session {
    get(oids: string[], done: (error: Error | null, varbinds?: Varbind[]) => void): void;
    subtree(oid: string, feed: (varbinds: Varbind[]) => boolean, done: (error: Error | null) => void): void;
    set(varbinds: (Varbind & { type: number })[], done: (error: Error | null) => void): void;
    on(event: "error", listener: (error: Error) => void): void;
    close(): void;
  }

  export interface SessionOptions {
    port: number;
    transport: "udp4" | "udp6";
    timeout: number;
    retries: number;
    version?: number;
    context?: string;
  }

  export interface User {
    name: string;
    level: number;
    authProtocol?: number;
    authKey?: string;
    privProtocol?: number;
    privKey?: string;
  }

  const snmp: {
    Version2c: number;
    ObjectType: Record<"Integer", number>;
    SecurityLevel: Record<"noAuthNoPriv" | "authNoPriv" | "authPriv", number>;
    AuthProtocols: Record<string, number>;
    PrivProtocols: Record<string, number>;
    createSession(host: string, community: string, options: SessionOptions): Session;
    createV3Session(host: string, user: User, options: SessionOptions): Session;
    isVarbindError(varbind: Varbind): boolean;
  };
  export default snmp;
}
