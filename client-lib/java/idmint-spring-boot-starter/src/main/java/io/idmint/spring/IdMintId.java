package io.idmint.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;

/**
 * Fills a property of a new entity from a generator of idmintd, for Hibernate, Spring Data JDBC and MyBatis-Plus.
 *
 * <p>It goes beside {@code @Id}, in place of {@code @GeneratedValue}, or on another column, such as an order number. A
 * property has no ID yet if it is null, 0, -1, blank, the nil UUID, or what the constructor with no arguments gives it.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
@IdGeneratorType(HibernateIdGenerator.class)
@ValueGenerationType(generatedBy = HibernateColumnCheck.class)
public @interface IdMintId {
    /** The generator, as {@code NAME} or {@code NAME:KEY}. The default is the property {@code idmint.generator}. */
    String value() default "";

    /**
     * Whether Hibernate inserts a new entity with a key that the app has set, as an import needs. It then can't tell
     * such an entity from one whose row was deleted, so saving the latter brings its row back.
     */
    boolean allowAssigned() default false;
}
