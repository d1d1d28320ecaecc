package io.idmint.spring.jpa;

import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.test.autoconfigure.orm.jpa.DataJpaTest;
import org.springframework.context.annotation.Import;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;

/** This package's tests share one app. It is a slice, which loads only the auto-configurations that ask to be in it. */
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@DataJpaTest(showSql = false, properties = "spring.jpa.properties.hibernate.jdbc.batch_size=50")
@interface JpaSlice {
    @SpringBootApplication
    @EnableJpaRepositories(considerNestedRepositories = true)
    @Import(Database.class)
    class App {}
}
