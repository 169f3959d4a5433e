/** A map that forgets the entry that was set longest ago. */
export class Recent<K, V> extends Map<K, V> {
  private readonly limit: number;

  constructor(limit: number) {
    super();
    this.limit = limit;
  }

  override set(key: K, value: V): this {
    this.delete(key);
    const [oldest] = this.keys();
    if (this.size >= this.limit && oldest !== undefined) this.delete(oldest);
    return super.set(key, value);
  }
}
