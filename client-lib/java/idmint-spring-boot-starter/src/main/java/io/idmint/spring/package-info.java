/**
 * idmint for Spring Boot 3 and 4. Apps use {@link io.idmint.spring.IdMintId} and {@link io.idmint.spring.IdSources}.
 *
 * <p>Every other library is optional, so the classes that name one are loaded only when it is there.
 */
package io.idmint.spring;
