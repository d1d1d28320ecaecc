package io.idmint.spring;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.BeanProperty;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.ContextualSerializer;
import com.fasterxml.jackson.databind.ser.std.NumberSerializers;
import com.fasterxml.jackson.databind.ser.std.StdDelegatingSerializer;
import com.fasterxml.jackson.databind.ser.std.StdScalarSerializer;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import com.fasterxml.jackson.databind.util.StdConverter;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

/** Applies {@link JsonIds} in Jackson 2. Boot adds every module that is a bean to its mapper. */
@ConditionalOnClass(SimpleModule.class)
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class Jackson2Configuration {
    @Bean
    SimpleModule idMintJackson2Module() {
        return new SimpleModule("idmint")
                .addSerializer(Long.class, new LongSerializer())
                .addSerializer(long.class, new LongSerializer())
                .addSerializer(long[].class, new StdDelegatingSerializer(new Boxer()));
    }

    private static final class LongSerializer extends StdScalarSerializer<Long> implements ContextualSerializer {
        private static final long serialVersionUID = 1;

        LongSerializer() {
            super(Long.class);
        }

        @Override
        public JsonSerializer<?> createContextual(SerializerProvider provider, BeanProperty property) {
            JsonFormat.Shape shape =
                    findFormatOverrides(provider, property, Long.class).getShape();
            if (shape.isNumeric()) {
                return new NumberSerializers.LongSerializer(Long.class);
            }
            boolean isId = property != null
                    && !property.getType().isMapLikeType()
                    && JsonIds.isId(property.getName(), property.getAnnotation(IdMintId.class));
            return isId || shape == JsonFormat.Shape.STRING ? ToStringSerializer.instance : this;
        }

        @Override
        public void serialize(Long value, JsonGenerator json, SerializerProvider provider) throws IOException {
            if (JsonIds.isSafeInJavaScript(value)) {
                json.writeNumber(value);
            } else {
                json.writeString(value.toString());
            }
        }
    }

    /** Jackson writes a long[] without asking the serializer of long. */
    private static final class Boxer extends StdConverter<long[], List<Long>> {
        @Override
        public List<Long> convert(long[] values) {
            return Arrays.stream(values).boxed().toList();
        }
    }
}
