package io.idmint.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;

/**
 * Takes an entity's primary key from a generator of idmintd. A key that is already set is kept.
 *
 * <p>For Hibernate it goes beside {@code @Id}, in place of {@code @GeneratedValue}, or on another column, such as an
 * order number. For MyBatis-Plus it goes only on the key's field, to choose another generator than
 * {@code idmint.generator}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
@IdGeneratorType(HibernateIdGenerator.class)
@ValueGenerationType(generatedBy = HibernateIdGenerator.class)
public @interface IdMintId {
    /** The generator, as {@code NAME} or {@code NAME:KEY}. The default is the property {@code idmint.generator}. */
    String value() default "";
}
