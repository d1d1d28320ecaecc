/**
 * Unique database keys from idmintd. Start with {@link io.idmint.IdMint}, and let your own classes depend on
 * {@link io.idmint.IdSource}.
 */
package io.idmint;
